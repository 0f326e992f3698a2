#pragma once

#include <string>

#include "controller/session/activity.h"

namespace lockstep {

// Shows on standard error what a run is doing: on a terminal, one line that is redrawn; through a
// pipe, a plain line every few seconds.
class LiveView {
 public:
  LiveView();
  LiveView(const LiveView&) = delete;
  LiveView& operator=(const LiveView&) = delete;
  ~LiveView() { clear(); }

  void show(const Activity& activity);
  void clear();

 private:
  bool on_terminal_;
  bool drawn_ = false;
  Instant next_at_;
};

}  // namespace lockstep
