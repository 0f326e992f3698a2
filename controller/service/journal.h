#pragma once

#include <string>

#include "common/wall_time.h"

namespace lockstep {

// A line of the service's log, on standard error.
void log_event(const std::string& text);

}  // namespace lockstep
