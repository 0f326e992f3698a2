// A gate must not pass for lack of a figure, nor depend on the order of anything.

#include <fmt/format.h>
#include <random>

#include "controller/compare/comparison.h"
#include "controller/compare/trend.h"
#include "controller/compare/trend_text.h"
#include "controller/store/subjects.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

constexpr int kGateTrials = 2000;

pb::Trend trend_of(const std::vector<double>& values, const std::string& unit = "B/s") {
  pb::FigureHistories histories;
  pb::FigureHistory& figure = *histories.add_figures();
  figure.set_test("disk.read");
  figure.set_unit(unit);
  for (const double value : values) figure.add_points()->set_value(value);
  return trends_in(histories).trends(0);
}

// How many series fail a gate of 10%. Each is flat for some runs, and then changes by that share
// over 10 to 30.
int failed_series(double change, int most_flat_runs, const std::string& unit = "B/s") {
  std::mt19937_64 random(30);
  std::normal_distribution<double> noise(1, 0.03);
  int failed = 0;
  for (int trial = 0; trial < kGateTrials; ++trial) {
    const int flat = std::uniform_int_distribution(0, most_flat_runs)(random);
    const int runs = std::uniform_int_distribution(10, 30)(random);
    std::vector<double> values;
    for (int run = -flat; run < runs; ++run)
      values.push_back(100 * (1 + (change * std::max(run, 0) / (runs - 1))) * noise(random));
    failed += fails_gate(trend_of(values, unit), 10) ? 1 : 0;
  }
  ::testing::Test::RecordProperty(fmt::format("{}-{}-{}", change, most_flat_runs, unit == "ns"),
                                  failed);
  return failed;
}

TEST(Gates, ADriftOfAFifthIsCaught) {
  EXPECT_GE(failed_series(-0.2, 0), kGateTrials * 95 / 100);
  EXPECT_GE(failed_series(-0.2, 60), kGateTrials * 95 / 100);
  EXPECT_GE(failed_series(0.2, 0, "ns"), kGateTrials * 95 / 100);
}

TEST(Gates, AFlatOrImprovingSeriesPasses) {
  EXPECT_LE(failed_series(0, 0), kGateTrials / 200);
  EXPECT_LE(failed_series(0, 60), kGateTrials / 200);
  EXPECT_LE(failed_series(0.2, 0), kGateTrials / 200);
}

TEST(Gates, AStepIsNoDrift) {
  const pb::Trend trend = trend_of({100, 101, 99, 100, 102, 100, 80, 81, 79, 80, 81, 80});
  EXPECT_FALSE(trend.has_drift());
  EXPECT_NEAR(trend.worse_by(), 0.2, 0.01);
}

TEST(Gates, ALatestRunThatIsFarWorseFailsHoweverFewCameBefore) {
  std::vector<double> values;
  for (int earlier = 0; earlier < 20; ++earlier) {
    values.push_back(100 + (earlier % 3));
    std::vector<double> fallen = values;
    fallen.push_back(20);
    EXPECT_TRUE(fails_gate(trend_of(fallen), 10)) << earlier;
    EXPECT_FALSE(fails_gate(trend_of(values), 10)) << earlier;
  }
}

TEST(Gates, ALatestFigureOfNothingOrAViolationFails) {
  EXPECT_TRUE(fails_gate(trend_of({100, 100, 100, 0}), 10));
  EXPECT_TRUE(fails_gate(trend_of({0, 0, 3}, "violations"), 100));
  EXPECT_FALSE(fails_gate(trend_of({0, 3, 0}, "violations"), 10));
}

struct PlannedRead {
  std::string target;
  std::string on;
  double value = 0;
  std::map<std::string, std::string> options;
  double size = 1024;
};

// As release 0.2.0 saved it, with nothing in a figure to say which test gave it.
pb::Result result_of_reads(const std::vector<PlannedRead>& reads,
                           const std::vector<std::string>& hosts = {"a", "b"}) {
  pb::Result result;
  result.set_status("ok");
  for (const std::string& host : hosts) result.add_hosts()->set_name(host);
  for (const PlannedRead& read : reads) {
    pb::TestSpec& test = *result.mutable_plan()->add_tests();
    test.set_family("disk");
    test.add_targets(read.target);
    test.set_on(read.on);
    test.mutable_options()->insert(read.options.begin(), read.options.end());
    pb::Measurement& figure = *result.add_results();
    figure.set_test("disk.read");
    figure.set_unit("B/s");
    figure.set_value(read.value);
    (*figure.mutable_params())["size"].set_number_value(read.size);
    for (const std::string& host : read.on.empty() ? hosts : std::vector{read.on})
      figure.add_hosts()->set_name(host);
  }
  return result;
}

RC_GTEST_PROP(Gates, NoOrderOfTestsOrHostsChangesAVerdict, (uint64_t seed, bool has_fallen)) {
  std::mt19937_64 random(seed);
  std::vector<PlannedRead> reads;
  for (const char* target : {"/mnt/filer", "/mnt/filer2"}) {
    for (const char* on : {"", "a", "b"})
      reads.push_back({target, on, 100 * std::pow(2, reads.size())});
  }
  const pb::Result before = result_of_reads(reads);
  std::ranges::shuffle(reads, random);
  if (has_fallen) reads[random() % reads.size()].value /= 2;
  const pb::Result after = result_of_reads(reads, {"b", "a"});
  const Comparison comparison = compare_results(before, after, 0.1);
  RC_ASSERT(comparison.pairs.size() == reads.size());
  RC_ASSERT(std::ranges::count(comparison.pairs, 0.0, &Comparison::Pair::change) ==
            (has_fallen ? 5 : 6));
  RC_ASSERT(comparison.failures.empty() == !has_fallen);
}

TEST(Gates, AFigureIsKnownByWhatWasAskedAndNotByWhatWasChosen) {
  const auto identity = [](const std::map<std::string, std::string>& options, double size) {
    return subjects_of(result_of_reads({{"/mnt/filer", "", 1, options, size}}))[0].identity;
  };
  EXPECT_EQ(identity({{"size", "auto"}}, 1024), identity({{"size", "AUTO"}}, 2048));
  EXPECT_EQ(identity({{"fit", "2%"}}, 1024), identity({{"fit", "2"}}, 2048));
  EXPECT_EQ(identity({{"rate", "2m"}}, 1024), identity({{"rate", "2MiB/s"}}, 1024));
  EXPECT_NE(identity({{"rate", "2m"}}, 1024), identity({{"rate", "3m"}}, 1024));
  EXPECT_NE(identity({{"size", "1k"}}, 1024), identity({{"size", "2k"}}, 2048));
}

TEST(Gates, AComparisonFailsForAMissingFigureAFailedCheckOrLostProbes) {
  const pb::Result both = result_of_reads({{"/a", "", 100}, {"/b", "", 100}});
  EXPECT_THAT(compare_results(both, result_of_reads({{"/b", "", 100}}), 0.1).failures,
              ::testing::ElementsAre("1 figure missing from the new run"));
  pb::Result rejected = both;
  rejected.add_checks()->set_passed(false);
  EXPECT_THAT(compare_results(both, rejected, 0.1).failures,
              ::testing::ElementsAre("the new run did not pass its checks"));
  pb::Result watch = result_of_reads({{"/a", "", 5e4}});
  watch.mutable_results(0)->set_unit("ns");
  pb::Result lossy = watch;
  (*lossy.mutable_results(0)->mutable_evidence())["loss_share"] = 0.38;
  EXPECT_EQ(compare_results(watch, lossy, 0.1).verdict(), Comparison::Verdict::kFail);
  EXPECT_NE(compare_results(lossy, watch, 0.1).verdict(), Comparison::Verdict::kFail);
}

}  // namespace
}  // namespace lockstep
