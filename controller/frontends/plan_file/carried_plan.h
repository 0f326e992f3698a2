#pragma once

#include <string>
#include "proto/plan.pb.h"

namespace lockstep {

// Whether the word after 'lockstep run' means a result, and not a plan file.
bool names_a_result(const std::string& name);
// The plan that made it. Throws bad_input if it carries none.
pb::PlanSpec carried_plan(const std::string& name);

}  // namespace lockstep
