#include "controller/analysis/levels.h"

#include <random>

#include "controller/analysis/findings.h"
#include "controller/analysis/steady.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

constexpr size_t kShortestPlateau = 3;

// Each pair is a level and how many points it lasts. `noise` is the points' relative deviation.
std::vector<double> noisy_series(const std::vector<std::pair<double, size_t>>& levels, double noise,
                                 uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> scatter(1, noise);
  std::vector<double> series;
  for (const auto& [level, points] : levels) {
    for (size_t i = 0; i < points; ++i) series.push_back(level * std::max(0.0, scatter(random)));
  }
  return series;
}

pb::Measurement figure_with_timeline(const std::vector<double>& rates, double step_s) {
  pb::Measurement measurement;
  measurement.set_unit("B/s");
  measurement.set_value(1);
  measurement.mutable_timeline()->set_step_s(step_s);
  measurement.mutable_timeline()->set_wall_s(step_s * static_cast<double>(rates.size()));
  measurement.mutable_timeline()->mutable_values()->Add(rates.begin(), rates.end());
  return measurement;
}

pb::Series series_of(const std::vector<double>& rates, double end_s) {
  pb::Series series;
  series.set_step_s(1);
  series.set_end_s(end_s);
  series.mutable_bytes_per_s()->Add(rates.begin(), rates.end());
  *series.mutable_ops_per_s() = series.bytes_per_s();
  return series;
}

bool has_become_steady(const pb::Series& series) {
  const auto verdict = SteadyRule().latest(series);
  return verdict && verdict->holds;
}

TEST(Levels, NoiseAloneIsRarelyTakenForAChange) {
  for (const double noise : {0.01, 0.05, 0.1, 0.3}) {
    int alarms = 0;
    for (uint64_t seed = 0; seed < 300; ++seed) {
      const auto series = noisy_series({{100, 8 + (seed % 60)}}, noise, seed);
      alarms += find_plateaus(series, kShortestPlateau).size() > 1 ? 1 : 0;
    }
    EXPECT_LE(alarms, noise < 0.1 ? 0 : 3) << noise;
  }
}

TEST(Levels, AStepOfAQuarterIsPlacedWithinTwoPoints) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const size_t before = 6 + (seed % 23);
    const double after = seed % 2 == 0 ? 75 : 125;
    const auto found = find_plateaus(
        noisy_series({{100, before}, {after, 6 + (seed % 31)}}, 0.03, seed), kShortestPlateau);
    ASSERT_EQ(found.size(), 2U) << seed;
    EXPECT_NEAR(static_cast<double>(found[1].from), static_cast<double>(before), 2) << seed;
    EXPECT_NEAR(found[1].value, after, after * 0.05) << seed;
  }
}

TEST(Levels, ABurstAndADriftAreChangesButASpikeAndABeatAreNot) {
  const auto count = [](const std::vector<double>& series) {
    return find_plateaus(series, kShortestPlateau).size();
  };
  EXPECT_EQ(count(noisy_series({{60, 20}, {150, 4}, {60, 20}}, 0.03, 1)), 3U);
  EXPECT_EQ(count(noisy_series({{60, 20}, {900, 1}, {60, 20}}, 0.03, 1)), 1U);
  std::vector<double> drift;
  std::vector<double> beat;
  for (int i = 0; i < 40; ++i) {
    drift.push_back(100 - (1.2 * i));
    beat.push_back(i % 2 == 0 ? 80 : 120);
  }
  EXPECT_GT(count(drift), 1U);
  EXPECT_EQ(count(beat), 1U);
  EXPECT_EQ(count(std::vector<double>(20, 0)), 1U);
}

TEST(Levels, AFigureGetsItsLevelsAndTheirTimes) {
  pb::Measurement cliff = figure_with_timeline(noisy_series({{150, 33}, {60, 67}}, 0.05, 1), 0.1);
  find_unsteady(cliff);
  EXPECT_TRUE(has_finding(cliff, "unsteady"));
  ASSERT_EQ(cliff.levels_size(), 2);
  EXPECT_NEAR(cliff.levels(0).value(), 150, 5);
  EXPECT_NEAR(cliff.levels(1).value(), 60, 2);
  EXPECT_NEAR(cliff.levels(1).from_s(), 3.3, 0.5);
  EXPECT_DOUBLE_EQ(cliff.levels(1).to_s(), 10);
}

TEST(Levels, FillingABufferAndFlushingItAreNoLevels) {
  pb::Measurement writes =
      figure_with_timeline(noisy_series({{900, 20}, {100, 60}, {0, 20}}, 0.02, 1), 0.1);
  find_unsteady(writes, 1800);
  EXPECT_EQ(writes.findings_size(), 0);
}

TEST(Steady, TheLastFiveRoundsMustBeCloseAndLevel) {
  EXPECT_TRUE(has_become_steady(series_of({300, 100, 109, 91, 105, 100}, 6)));
  EXPECT_FALSE(has_become_steady(series_of({100, 100, 100, 100}, 4)));
  EXPECT_FALSE(has_become_steady(series_of({100, 111, 89, 100, 100}, 5))) << "the range";
  EXPECT_FALSE(has_become_steady(series_of({106, 103, 100, 97, 94}, 5))) << "the slope";
  EXPECT_FALSE(has_become_steady(series_of({0, 0, 0, 0, 0}, 5)));
}

TEST(Steady, TheStretchLeavesOutAPointThatWasCutShort) {
  const Stretch stretch =
      SteadyRule().final(series_of({150, 150, 60, 60, 60, 60, 60, 61}, 7.2)).value().stretch;
  EXPECT_EQ(stretch.from_s, 2);
  EXPECT_EQ(stretch.to_s, 7);
}

}  // namespace
}  // namespace lockstep
