#pragma once

#include <string>
#include <vector>
#include "controller/run/check.h"
#include "controller/run/origins.h"
#include "proto/plan.pb.h"

namespace lockstep {

// What CheckSpec::condition may be.
const std::vector<std::string>& check_conditions();

// Throws bad_input for a check that is malformed, or that no figure of these steps could meet.
// `part` is its path among the origins.
Check read_check(const pb::CheckSpec& spec, const Plan& plan, const Origins& origins,
                 const std::string& part);

}  // namespace lockstep
