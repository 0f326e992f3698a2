#pragma once

#include <deque>
#include <string>

#include "controller/report/run_progress.h"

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
  // For a run elsewhere, which knows its own progress.
  void show(const Activity& activity, double progress);
  void clear();

 private:
  void redraw(const Activity& activity, double progress);

  RunProgress progress_;
  // Empty between phases.
  std::string running_test_;
  std::deque<double> rates_;

  bool on_terminal_;
  bool colour_;
  bool drawn_ = false;
  Instant next_at_;
};

}  // namespace lockstep
