#pragma once

#include <chrono>
#include <string>

namespace lockstep {

using WallTime = std::chrono::system_clock::time_point;

// As RFC 3339.
std::string utc_text(WallTime time);
// A line of the service's log, on standard error.
void log_event(const std::string& text);

}  // namespace lockstep
