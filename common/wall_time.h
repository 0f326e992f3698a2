#pragma once

#include <chrono>
#include <string>

namespace lockstep {

using WallTime = std::chrono::system_clock::time_point;

// As RFC 3339, in whole seconds.
std::string utc_text(WallTime time = std::chrono::system_clock::now());

}  // namespace lockstep
