#pragma once

#include <string>
#include "controller/run/expand_plan.h"

namespace lockstep {

// The phases that a plan would run, and their space.
std::string render_dry_run(const ExpandedPlan& plan);

}  // namespace lockstep
