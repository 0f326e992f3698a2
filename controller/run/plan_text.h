#pragma once

#include <string>
#include "proto/plan.pb.h"

namespace lockstep {

// A plan file that reads back as this plan: JSON if the path ends in .json, and otherwise TOML.
// Throws bad_input for a plan that no file can hold.
std::string render_plan_file(const pb::PlanSpec& spec, const std::string& path);

}  // namespace lockstep
