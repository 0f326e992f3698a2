#pragma once

#include "controller/model/group.h"
#include "controller/model/options.h"

namespace lockstep {

// Throws bad_input where an option that is on excludes another.
void refuse_conflicts(const Settings& settings);

// Those of one point of a sweep that tell figures apart.
Params params_of(const Settings& point);

}  // namespace lockstep
