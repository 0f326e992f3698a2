// On filers with one planted cause, no limit is misnamed, and --why finds it.
#include "common/random.h"
#include "tests/sim/storage_world.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

struct PlantedWorld {
  FilerTruth truth;
  std::string cause;
  std::string keys;
  // What the best options can reach, where a setting is the limit.
  double ceiling = 0;
};

// All else has at least twice the room.
PlantedWorld planted_world(uint64_t seed) {
  std::mt19937_64 random(mix_bits(seed));
  const auto between = [&](double least, double most) {
    return std::uniform_real_distribution<>(least, most)(random);
  };
  PlantedWorld world{FilerTruth::drawn_from(seed)};
  FilerTruth& truth = world.truth;
  truth.links_are_known = random() % 2 == 0;
  truth.is_observed = random() % 2 == 0;
  const double narrow = truth.disk_bytes_per_s * between(0.15, 0.5);
  const double each = narrow / static_cast<double>(truth.clients);
  world.keys = fmt::format("tests = '{}'\nthreads = {}\n", random() % 3 == 0 ? "write" : "read",
                           1 + (random() % 4));
  switch (seed % 5) {
    case 0:
      world.cause = "server-disk";
      break;
    case 1:
      world.cause = "network";
      truth.link_bytes_per_s = each;
      break;
    case 2:
      world.cause = "network";
      truth.server_link_bytes_per_s = narrow;
      break;
    case 3:
      world.cause = "cpu-quota";
      truth.cpu_quota_bytes_per_s = each;
      break;
    default:
      world.cause = "concurrency";
      world.keys = "tests = 'read'\nblock = '64k'\ndirect = true\n";
      truth.round_trip = from_seconds(64.0 * kKiB / each * between(1, 5));
      world.ceiling = truth.disk_bytes_per_s;
  }
  if (truth.is_observed)
    world.keys += "observe = 'server'\nobserve-dir = '/export'\nsize = '128m'\n";
  return world;
}

pb::Measurement first_figure(const PlantedWorld& world, const std::string& more_keys) {
  const pb::Result result =
      StorageWorld(world.truth).run("[[test]]\nfamily = 'disk'\n" + world.keys + more_keys);
  EXPECT_EQ(result.status(), "ok") << world.truth.seed << result.errors(0).message();
  return result.results(0);
}

TEST(SimulatedLimits, AnOrdinaryRunIsSeldomWrongAndWhyIsNearlyAlwaysRight) {
  std::map<std::string, std::vector<uint64_t>> faults;
  const uint64_t worlds = filers_to_try(60);
  uint64_t named = 0;
  for (uint64_t seed = 1; seed <= worlds; ++seed) {
    const PlantedWorld world = planted_world(seed);
    const std::string ordinary = first_figure(world, "").limit().code();
    if (ordinary == world.cause) ++named;
    if (ordinary != world.cause && ordinary != "unknown") faults["misnamed"].push_back(seed);
    const pb::Limit limit = first_figure(world, "why = true\n").limit();
    if (limit.code() != world.cause) faults["not found by --why"].push_back(seed);
    if (limit.has_best() && world.ceiling == 0) faults["a gain that is none"].push_back(seed);
    if (limit.best().value() < 0.8 * world.ceiling) faults["short of the ceiling"].push_back(seed);
  }
  std::cout << fmt::format("an ordinary run names {} of {}\n", named, worlds);
  EXPECT_GT(named, worlds / 2);
  for (const auto& [fault, seeds] : faults) {
    std::cout << fmt::format("{}: {}\n", fault, seeds.size());
    EXPECT_LE(seeds.size(), worlds / (fault == "not found by --why" ? 20 : 100))
        << fault << ": " << testing::PrintToString(seeds);
  }
}

}  // namespace
}  // namespace lockstep::sim
