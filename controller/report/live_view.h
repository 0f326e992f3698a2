#pragma once

#include <deque>
#include <string>
#include <vector>

#include "controller/model/plan.h"
#include "controller/session/activity.h"

namespace lockstep {

// Shows on standard error what a run is doing: on a terminal, a few lines that are redrawn; through
// a pipe, a plain line every few seconds.
class LiveView {
 public:
  // The plan must outlive this.
  explicit LiveView(const Plan& plan);
  LiveView(const LiveView&) = delete;
  LiveView& operator=(const LiveView&) = delete;
  ~LiveView() { clear(); }

  void show(const Activity& activity);
  void clear();

 private:
  void follow_progress(const Activity& activity);
  void redraw(const Activity& activity);

  const Plan& plan_;
  // For each step, and for the end.
  std::vector<double> phases_before_ = {0};
  size_t step_ = 0;
  double phases_begun_in_step_ = 0;
  // Empty between phases.
  std::string running_test_;
  double progress_ = 0;
  std::deque<double> rates_;

  bool on_terminal_;
  bool colour_;
  bool drawn_ = false;
  Instant next_at_;
};

}  // namespace lockstep
