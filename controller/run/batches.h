#pragma once

#include <vector>
#include "controller/model/agenda.h"
#include "controller/run/origins.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sorts the plan's tests into those that run at the same time. `parts` has one for each test. A
// batch takes the place of its first test. Throws bad_input for a `with` that names no other test.
Agenda line_up(const pb::PlanSpec& spec, std::vector<Part> parts, const Origins& origins);

}  // namespace lockstep
