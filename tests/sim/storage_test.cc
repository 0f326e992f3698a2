// The storage families and their searches, on filers that are drawn at random.
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "tests/sim/storage_world.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

// Each kind of file set, with keys that make it read its files' contents.
const std::map<std::string, std::string>& kinds_of_set() {
  static const std::map<std::string, std::string> kKeys = {
      {"scratch", "family = 'disk'\n"},
      {"named", "family = 'disk'\nfile = 'data.{host}.{worker}'\nsize = '4m'\n"},
      {"tree", "family = 'files'\nsize = '256k'\n"}};
  return kKeys;
}

pb::Result run_on(const FilerTruth& truth, const std::string& keys) {
  StorageWorld world(truth);
  pb::Result result = world.run("[[test]]\n" + keys);
  EXPECT_EQ(result.status(), "ok") << (result.errors().empty() ? "" : result.errors(0).message());
  EXPECT_THAT(world.scratches(), testing::IsEmpty());
  return result;
}

pb::Measurement marked(const pb::Result& result, const std::string& mark) {
  for (const pb::Measurement& figure : result.results()) {
    if (std::ranges::count(figure.marks(), mark) > 0) return figure;
  }
  ADD_FAILURE() << "no figure is marked " << mark;
  return {};
}

void on_every_filer_and_set(
    const std::function<void(const FilerTruth&, const std::string&)>& test) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    for (const auto& [kind, keys] : kinds_of_set()) {
      SCOPED_TRACE(fmt::format("{} files on filer {}", kind, seed));
      test(FilerTruth::drawn_from(seed), keys);
    }
  }
}

TEST(SimulatedFiler, WritesGetTheDisksRate) {
  on_every_filer_and_set([](const FilerTruth& truth, const std::string& keys) {
    const pb::Result result =
        run_on(truth, keys + "tests = 'write'\nthreads = 8\nduration = '20s'");
    EXPECT_THAT(result.results().at(0).value() / truth.disk_bytes_per_s,
                testing::AllOf(testing::Gt(0.8), testing::Lt(1.05)));
  });
}

TEST(SimulatedFiler, OneRunFindsTheCacheAndTheKneeBeyondIt) {
  on_every_filer_and_set([](const FilerTruth& truth, const std::string& keys) {
    const pb::Measurement peak = marked(
        run_on(truth, keys + "tests = 'read'\nsaturate = true\nbeyond-cache = true"), "peak");
    EXPECT_NEAR(peak.value() / truth.disk_bytes_per_s, 1, 0.1);
    EXPECT_NEAR(
        counter_of(peak, "cache_bytes").value_or(0) / static_cast<double>(truth.cache_bytes), 1,
        0.3);
  });
}

TEST(SimulatedFiler, TheLoadWithinALatencyLimitIsJustBeneathTheDisks) {
  on_every_filer_and_set([](const FilerTruth& truth, const std::string& keys) {
    const pb::Measurement found = marked(
        run_on(
            truth,
            keys + "tests = 'write'\nthreads = 4\nduration = '50s'\nlatency-limit = 'p99:500ms'"),
        "within-limit");
    EXPECT_THAT(found.value() / truth.disk_bytes_per_s,
                testing::AllOf(testing::Gt(0.85), testing::Lt(1.03)));
    EXPECT_LE(found.latency_ns().p99(), 500e6);
  });
}

TEST(SimulatedFiler, ARateThatHoldsEndsTheWaitForIt) {
  on_every_filer_and_set([](const FilerTruth& truth, const std::string& keys) {
    const pb::Result result =
        run_on(truth, keys + "tests = 'write'\nthreads = 4\nuntil-steady = true");
    const pb::Measurement& figure = result.results().at(0);
    EXPECT_NEAR(figure.value() / truth.disk_bytes_per_s, 1, 0.1);
    EXPECT_LT(figure.series().end_s(), 45);
    EXPECT_FALSE(has_finding(figure, "unsteady"));
  });
}

TEST(SimulatedFiler, MetadataSaturatesAtWhatTheDiskTakes) {
  const FilerTruth truth;
  const pb::Measurement peak =
      marked(run_on(truth, "family = 'meta'\ntests = 'create'\nsaturate = true"), "peak");
  EXPECT_NEAR(peak.value() * 4 * kKiB / truth.disk_bytes_per_s, 1, 0.1);
}

}  // namespace
}  // namespace lockstep::sim
