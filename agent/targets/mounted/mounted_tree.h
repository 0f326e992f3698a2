#pragma once

#include <memory>
#include <string>

#include "agent/core/run_context.h"
#include "agent/targets/volume/tree.h"

namespace lockstep {

// See Volume::open_tree.
std::unique_ptr<Tree> open_mounted_tree(const std::string& target, const std::string& scratch,
                                        bool direct, RunContext& context);

}  // namespace lockstep
