#pragma once

#include <string>
#include "controller/model/options.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Whether the word after 'lockstep run' means a result, and not a plan file.
bool names_a_result(const std::string& name);
// The plan that made it. With --server, a name that is no file is a run of that service.
// Throws bad_input if it carries none.
pb::PlanSpec carried_plan(const std::string& name, const Settings& flags);

}  // namespace lockstep
