#pragma once

#include <memory>
#include <string>
#include "agent/core/run_context.h"
#include "agent/targets/volume/volume.h"

namespace lockstep {

// Throws bad_input for a target that is missing or not allowed.
std::unique_ptr<Volume> open_volume(const std::string& target, RunContext& context);

}  // namespace lockstep
