#pragma once

#include <string>

#include "controller/service/journal.h"

namespace lockstep {

// The first time after `after` that a Schedule's `when` names, in this machine's time zone. Throws
// bad_input for any other text.
WallTime next_turn(const std::string& when, WallTime after);
// For a new schedule: refuses a period with no unit, which a stored one has in seconds.
void check_recurrence(const std::string& when);

// Such a schedule always has a run, which gives way to any other.
bool is_whenever_idle(const std::string& when);

}  // namespace lockstep
