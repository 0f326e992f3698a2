// Seeded trials of compare's gate and of trend's steps, on figures whose truth is known.

#include <random>

#include "controller/analysis/repeats.h"
#include "controller/compare/comparison.h"
#include "controller/compare/steps.h"
#include "controller/store/subjects.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

constexpr int kVerdictTrials = 1000;

// Runs of one rate that vary by a share, with one kind of evidence of that.
class NoisyRuns {
 public:
  NoisyRuns(std::string evidence, double deviation)
      : evidence_(std::move(evidence)), deviation_(deviation) {}

  double draw(double truth, double widening = 1) {
    return truth * std::exp(deviation_ * widening * normal_(random_));
  }

  // How many trials fail a gate of 10%.
  int failures(double new_share) {
    int failed = 0;
    for (int trial = 0; trial < kVerdictTrials; ++trial) {
      const pb::Result before = run(100);
      const pb::Result after = run(100 * new_share);
      failed += compare_results(before, after, 0.1, past()).failures.empty() ? 0 : 1;
    }
    return failed;
  }

 private:
  static pb::Measurement rate(double value) {
    pb::Measurement m;
    m.set_test("disk.read");
    m.set_unit("B/s");
    m.set_value(value);
    return m;
  }

  pb::Result run(double truth) {
    pb::Result result;
    result.set_status("ok");
    pb::Measurement& m = *result.add_results() = rate(draw(truth));
    if (evidence_ == "repeats") m = combine_repeats({m, rate(draw(truth)), rate(draw(truth))});
    if (evidence_ == "intervals") {
      m.set_value(0);
      for (int second = 0; second < 20; ++second) {
        m.mutable_series()->add_bytes_per_s(draw(truth, std::sqrt(20)));
        m.set_value(m.value() + (m.series().bytes_per_s(second) / 20));
      }
    }
    return result;
  }

  pb::FigureHistories past() {
    pb::FigureHistories all;
    if (evidence_ != "history") return all;
    pb::Result one;
    *one.add_results() = rate(0);
    pb::FigureHistory& figure = *all.add_figures() = subjects_of(one)[0].description;
    for (int night = 0; night < 30; ++night) figure.add_points()->set_value(draw(100));
    return all;
  }

  std::string evidence_;
  double deviation_;
  std::mt19937_64 random_{19};
  std::normal_distribution<double> normal_;
};

TEST(Verdicts, AtMostOneRerunInAHundredFailsHoweverNoisy) {
  for (const char* evidence : {"repeats", "intervals", "history"}) {
    for (const double deviation : {0.02, 0.05, 0.15}) {
      if (evidence == std::string("intervals") && deviation > 0.1) continue;
      EXPECT_LE(NoisyRuns(evidence, deviation).failures(1), kVerdictTrials / 100)
          << evidence << " " << deviation;
    }
  }
}

TEST(Verdicts, NinetyFiveSlowdownsInAHundredFail) {
  for (const char* evidence : {"none", "repeats", "intervals", "history"}) {
    EXPECT_GE(NoisyRuns(evidence, 0.018).failures(0.85), kVerdictTrials * 95 / 100) << evidence;
  }
}

// The steps in 60 runs that vary by that much, and lie at `low` from one place to another.
std::vector<size_t> steps_in(NoisyRuns& runs, size_t from, size_t to, double low) {
  std::vector<double> values(60);
  for (size_t at = 0; at < 60; ++at) values[at] = runs.draw(at >= from && at < to ? low : 100);
  return find_steps(values).places;
}

TEST(Steps, APlantedStepIsFoundWhereItIs) {
  NoisyRuns runs("none", 0.03);
  int found = 0;
  for (int trial = 0; trial < kVerdictTrials; ++trial) {
    const size_t place = 10 + (trial % 41);
    const std::vector<size_t> steps = steps_in(runs, place, 60, 90);
    if (steps.size() == 1 && steps[0] + 2 >= place && steps[0] <= place + 2) ++found;
  }
  EXPECT_GE(found, kVerdictTrials * 98 / 100);
}

TEST(Steps, AFlatSeriesHasNoneEvenWithAnOddRun) {
  for (const double deviation : {0.0, 0.03, 0.1}) {
    NoisyRuns runs("none", deviation);
    int found = 0;
    for (int trial = 0; trial < kVerdictTrials; ++trial) {
      const size_t odd = trial % 120;
      found += steps_in(runs, odd, odd + 1, 40).empty() ? 0 : 1;
    }
    EXPECT_LE(found, kVerdictTrials / 200) << deviation;
  }
}

TEST(Steps, ADipThatRecoversHasTwoAndAShortSeriesOne) {
  NoisyRuns runs("none", 0.02);
  EXPECT_THAT(steps_in(runs, 25, 35, 85), testing::ElementsAre(25, 35));
  EXPECT_THAT(steps_in(runs, 58, 60, 80), testing::ElementsAre(58));
  EXPECT_THAT(find_steps(std::vector{100.0, 101.0, 99.5, 80.0, 80.5, 79.0}).places,
              testing::ElementsAre(3));
}

}  // namespace
}  // namespace lockstep
