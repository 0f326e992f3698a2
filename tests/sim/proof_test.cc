// No figure passes for more than the disks give, on filers that are drawn to mislead.
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "tests/sim/storage_world.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

using Count = std::map<std::string, std::vector<uint64_t>>;

std::string contract(const std::string& test, double bytes_per_s) {
  return fmt::format("[[check]]\ntest = '{}'\nat-least = '{:.0f}B/s'\n", test, bytes_per_s);
}

void check_bounds(const StorageWorld& world, const pb::Measurement& read, Count& faults,
                  uint64_t seed) {
  const double share = world.cached_shares(read.test()).back();
  const auto [low, high] = cached_share_of(read);
  if (share < low - 1e-3 || share > high + 1e-3)
    faults["the bounds miss the truth"].push_back(seed);
}

// At most 1 in 100, though chance alone may put two among the first hundred.
void expect_rare(const Count& faults, uint64_t filers) {
  for (const auto& [fault, seeds] : faults) {
    std::cout << fmt::format("{}: {} of {}\n", fault, seeds.size(), filers);
    EXPECT_LE(seeds.size(), fault.starts_with("false") ? 0 : std::max<uint64_t>(filers / 100, 2))
        << fault << ": " << testing::PrintToString(seeds);
  }
}

TEST(SimulatedFiler, WithNoFlagsTheFiguresAreTheDisks) {
  // Each has enough in flight to fill a long path, so that the truth is the filer's.
  const std::vector<std::pair<std::string, std::string>> workloads = {
      {"disk", "threads = 2"},
      {"disk", "threads = 8\ntests = 'write,randread'"},
      {"files", "threads = 8\nsize = '1m'"},
      {"disk", "threads = 4\nduration = '6s'"}};
  Count faults;
  const uint64_t filers = filers_to_try(100);
  for (uint64_t seed = 1; seed <= filers; ++seed) {
    const FilerTruth truth = FilerTruth::awkward(seed);
    const auto& [family, keys] = workloads[seed % workloads.size()];
    const double lasting = truth.lasting_bytes_per_s();
    const std::string read =
        family + (keys.find("randread") == std::string::npos ? ".read" : ".randread");
    StorageWorld world(truth);
    const pb::Result result =
        world.run(fmt::format("[[test]]\nfamily = '{}'\n{}\n", family, keys) +
                  contract(family + ".write", 1.12 * lasting) + contract(read, 1.12 * lasting) +
                  contract(read, 0.6 * lasting));
    ASSERT_EQ(result.status(), "ok") << seed << result.errors(0).message();
    const auto note = [&](bool is_wrong, const char* fault) {
      if (is_wrong) faults[fault].push_back(seed);
    };
    const double wrote = result.results(0).value() / lasting;
    const double got = result.results(1).value() / lasting;
    note(result.checks(0).passed(), "false pass of a write");
    note(result.checks(1).passed(), "false pass of a read");
    check_bounds(world, result.results(1), faults, seed);
    note(!is_proven(result.results(0)), "an unproven write");
    note(!world.scratches().empty(), "false cleanliness");
    // The slow client then sets how long all take to finish.
    if (truth.slow_client) continue;
    note(!result.checks(2).passed(), "a fair contract does not pass");
    note(std::abs(got - 1) > 0.1, "a read is off");
    note(wrote < 0.8 || wrote > 1.1, "a write is off");
    const bool is_healthy = truth.burst_bytes == 0;
    note(is_healthy && result.results(0).findings_size() + result.results(1).findings_size() > 0,
         "a healthy run has a finding");
  }
  expect_rare(faults, filers);
}

TEST(SimulatedFiler, AGivenSizeIsMeasuredAsGivenAndBoundedTruly) {
  const std::vector<std::string> workloads = {"tests = 'read'", "tests = 'randread'",
                                              "tests = 'read'\nduration = '3s'",
                                              "tests = 'randread'\nduration = '3s'"};
  Count faults;
  const uint64_t filers = filers_to_try(100);
  for (uint64_t seed = 1; seed <= filers; ++seed) {
    FilerTruth truth = FilerTruth::awkward(seed);
    // No sample can tell that a short test lay within a burst.
    truth.burst_bytes = 0;
    const double caches = 0.2 * std::pow(100, static_cast<double>(seed * 37 % 101) / 100);
    const auto each_mib = static_cast<uint64_t>(caches * static_cast<double>(truth.cache_bytes) /
                                                static_cast<double>(kMiB * truth.clients)) +
                          1;
    StorageWorld world(truth);
    const pb::Result result = world.run(fmt::format("[[test]]\nfamily = 'disk'\nsize = '{}m'\n{}\n",
                                                    each_mib, workloads[seed % workloads.size()]) +
                                        contract("disk", 1.12 * truth.lasting_bytes_per_s()));
    ASSERT_EQ(result.results_size(), 1) << seed;
    EXPECT_EQ(result.results(0).working_set(), each_mib * kMiB * truth.clients);
    if (result.checks(0).passed()) faults["false pass"].push_back(seed);
    check_bounds(world, result.results(0), faults, seed);
    const bool is_blamed =
        std::ranges::count(result.results(0).findings(), "server-cached", &pb::Finding::code) > 0;
    if (caches < 0.9 && !is_blamed) faults["a cached read has no finding"].push_back(seed);
    if (caches > 3 && is_blamed) faults["a cold read has a finding"].push_back(seed);
  }
  expect_rare(faults, filers);
}

TEST(SimulatedFiler, TheSlowClientsPlaceInTheListChangesNoVerdict) {
  for (uint64_t seed = 1; seed <= filers_to_try(100) / 10; ++seed) {
    FilerTruth truth = FilerTruth::drawn_from(seed);
    truth.clients = 3;
    for (const std::string size : {"", "size = '16m'\n"}) {
      std::set<std::string> verdicts;
      for (size_t slow = 0; slow < truth.clients; ++slow) {
        truth.slow_client = slow;
        const pb::Result result =
            StorageWorld(truth).run("[[test]]\nfamily = 'disk'\n" + size +
                                    contract("disk.read", 0.3 * truth.disk_bytes_per_s));
        verdicts.insert(result.verdict());
      }
      EXPECT_THAT(verdicts, testing::ElementsAre(size.empty() ? "pass" : "unproven")) << seed;
    }
  }
}

TEST(SimulatedFiler, ACacheThatOutlastsTheBudgetLeavesAContractUnproven) {
  const std::string plan =
      "[[test]]\nfamily = 'disk'\nbudget = '10s'\n" + contract("disk.read", kMiB);
  const pb::Result result = StorageWorld({.cache_bytes = 64 * kGiB}).run(plan);
  EXPECT_EQ(result.verdict(), "unproven");
  EXPECT_THAT(result.notes(), testing::Contains(testing::HasSubstr("--budget 1m")));
  EXPECT_GT(result.results(1).cached_share().low(), 0.7);
  EXPECT_EQ(StorageWorld({.cache_bytes = 64 * kGiB}).run(plan + "source = 'server'").verdict(),
            "pass");
}

TEST(SimulatedFiler, ASampleThatDecidesNothingSaysWhatWould) {
  int undecided = 0;
  // The longer the path, the more its noise hides the disk.
  for (const Nanos round_trip : {10ms, 40ms, 60ms, 80ms, 100ms, 130ms, 160ms}) {
    const pb::Result result =
        StorageWorld({.round_trip = round_trip, .disk_latency = 300us, .jitter = 0.2})
            .run("[[test]]\nfamily = 'disk'\nthreads = 16\ntests = 'read'");
    const bool is_undecided = result.results(0).cached_share().high() > 0.1;
    undecided += static_cast<int>(is_undecided);
    if (is_undecided) {
      EXPECT_THAT(result.notes(), testing::Contains(testing::ContainsRegex("--observe|--budget")));
    }
  }
  EXPECT_GT(undecided, 0);
}

TEST(SimulatedFiler, ASetStaysWithinAQuarterOfTheSpaceWhereTheCacheIsLarger) {
  const pb::Result result = StorageWorld({.cache_bytes = 64 * kGiB, .free_bytes = 2 * kGiB})
                                .run("[[test]]\nfamily = 'disk'");
  EXPECT_LE(result.results(0).working_set(), 512 * kMiB);
  EXPECT_THAT(result.notes(), testing::Contains(testing::HasSubstr("--max-size")));
}

TEST(SimulatedFiler, AStatedCacheNeedsNoSearchAndAFalseOneProvesNothing) {
  const auto verdict = [](const std::string& keys) {
    return StorageWorld({})
        .run("[[test]]\nfamily = 'disk'\n" + keys + "\n" + contract("disk.read", 60 * kMiB))
        .verdict();
  };
  EXPECT_EQ(verdict("server-cache = '100m'"), "pass");
  EXPECT_EQ(verdict("server-cache = '1m'\nsize = '20m'"), "unproven");
}

TEST(SimulatedFiler, ACachedStepIsNoPeak) {
  const pb::Result result = StorageWorld({}).run(
      "[[test]]\nfamily = 'disk'\ntests = 'read'\nsize = '8m'\nsaturate = true");
  for (const pb::Measurement& figure : result.results()) {
    if (!figure.marks().empty()) {
      EXPECT_LT(figure.value(), 1.1 * FilerTruth().disk_bytes_per_s);
    }
  }
  EXPECT_THAT(result.notes(), testing::Contains(testing::HasSubstr("peak")));
}

}  // namespace
}  // namespace lockstep::sim
