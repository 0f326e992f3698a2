#pragma once

#include <string>
#include <vector>

#include "controller/model/plan.h"
#include "controller/session/activity.h"

namespace lockstep {

// How much of a whole run is done.
class RunProgress {
 public:
  // The plan must outlive this.
  explicit RunProgress(const Plan& plan);

  void follow(const Activity& activity);
  // From 0 to 1.
  double share() const { return progress_; }

 private:
  const Plan& plan_;
  // For each step, and for the end.
  std::vector<double> phases_before_ = {0};
  size_t step_ = 0;
  double phases_begun_in_step_ = 0;
  // Empty between phases.
  std::string running_test_;
  double progress_ = 0;
};

}  // namespace lockstep
