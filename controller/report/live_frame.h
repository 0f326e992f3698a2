#pragma once

#include <deque>
#include <string>
#include <vector>

#include "controller/session/activity.h"

namespace lockstep {

// What the live view shows at one moment.
struct LiveFrame {
  const Activity& activity;
  // Of the whole run, from 0 to 1.
  double progress = 0;
  // The phase's recent rates, oldest first.
  std::deque<double> rates;
};

// For a pipe.
std::string plain_line(const Activity& activity);
// For a terminal: progress, the rate, and hosts to watch. No line is wider than `columns`.
std::vector<std::string> frame_lines(const LiveFrame& frame, size_t columns, bool colour);

}  // namespace lockstep
