#pragma once

#include <string>

#include "controller/model/options.h"
#include "controller/run/expand_plan.h"

namespace lockstep {

// How the plan was understood, for before any load: each limit, and any doubt about an option. The
// command line's own doubts have been told already, and are left out.
std::string render_reading(const ExpandedPlan& plan, const Settings& flags);

}  // namespace lockstep
