// The storage families and their searches, on filers that are drawn at random.
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "tests/sim/storage_world.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

// LOCKSTEP_FILERS=1000 tries more.
uint64_t filers_to_try() {
  const char* wanted = std::getenv("LOCKSTEP_FILERS");  // NOLINT(concurrency-mt-unsafe)
  return wanted != nullptr ? std::stoull(wanted) : 8;
}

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
  for (uint64_t seed = 1; seed <= filers_to_try(); ++seed) {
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
    EXPECT_NEAR(result.results().at(0).value() / truth.disk_bytes_per_s, 1, 0.05);
    EXPECT_EQ(result.results().at(0).source(), "server");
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
    EXPECT_LT(figure.window_s(), 20);
    EXPECT_FALSE(has_finding(figure, "unsteady"));
  });
}

TEST(SimulatedFiler, ASetThatFitsTheCacheIsCalledCachedAndOneFarBeyondItIsNot) {
  for (uint64_t seed = 1; seed <= filers_to_try(); ++seed) {
    const FilerTruth truth = FilerTruth::drawn_from(seed);
    const auto read_of = [&](uint64_t bytes) {
      const pb::Result result =
          run_on(truth, fmt::format("family = 'disk'\ntests = 'read'\ntotal-size = {}", bytes));
      return result.results().at(0);
    };
    // Behind a slow link, a note says that the two look alike.
    const pb::Measurement small = read_of(truth.cache_bytes / 2);
    EXPECT_TRUE(has_finding(small, "server-cached") || !small.notes().empty()) << seed;
    EXPECT_FALSE(has_finding(read_of(truth.cache_bytes * 8), "server-cached")) << seed;
  }
}

TEST(SimulatedFiler, MetadataSaturatesAtWhatTheDiskTakes) {
  const FilerTruth truth;
  const pb::Measurement peak =
      marked(run_on(truth, "family = 'meta'\ntests = 'create'\nsaturate = true"), "peak");
  EXPECT_NEAR(peak.value() * 4 * kKiB / truth.disk_bytes_per_s, 1, 0.1);
}

}  // namespace
}  // namespace lockstep::sim
