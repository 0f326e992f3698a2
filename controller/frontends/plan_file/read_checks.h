#pragma once

#include <vector>
#include "controller/frontends/plan_file/document.h"
#include "controller/run/check.h"

namespace lockstep {

// One [[check]] entry gives a Check for each of its conditions. Throws a mistake_at.
std::vector<Check> read_checks(const PlanNode& entry, const Plan& plan);

}  // namespace lockstep
