#include "controller/report/run_progress.h"

#include <algorithm>
#include <utility>

namespace lockstep {

RunProgress::RunProgress(const Plan& plan) : plan_(plan) {
  for (const Step& step : plan) {
    phases_before_.push_back(phases_before_.back() +
                             static_cast<double>(step.tests.size() * step.repeats));
  }
}

// A phase may be too short to be seen, so the plan sets the bounds of each step's share.
void RunProgress::follow(const Activity& activity) {
  if (activity.step >= plan_.size()) return;
  if (std::exchange(step_, activity.step) != activity.step) {
    phases_begun_in_step_ = 0;
    running_test_.clear();
  }
  const std::vector<PlannedTest>& tests = plan_[step_].tests;
  const auto test = std::ranges::find(tests, activity.test, &PlannedTest::name);
  const bool running = activity.measured && activity.stage == "running";
  if (running && running_test_ != activity.label) {
    const auto earlier = test == tests.end() ? 0 : test - tests.begin();
    phases_begun_in_step_ = std::max(phases_begun_in_step_, static_cast<double>(earlier)) + 1;
  }
  running_test_ = running ? activity.label : "";
  const double unfinished = running ? 1 - activity.share_done.value_or(0) : 0;
  const double done = std::min(phases_before_[step_] + phases_begun_in_step_ - unfinished,
                               phases_before_[step_ + 1]);
  progress_ = std::max(progress_, done / std::max(1.0, phases_before_.back()));
}

}  // namespace lockstep
