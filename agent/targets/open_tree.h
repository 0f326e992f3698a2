#pragma once

#include <memory>
#include <string>

#include "agent/core/run_context.h"
#include "agent/targets/volume/tree.h"

namespace lockstep {

// One of Lockstep's directories in the target or, with no `scratch`, the target itself, whose
// files are then only for reading. Workers call this at once, each on its own thread.
std::unique_ptr<Tree> open_tree(const std::string& target, const std::string& scratch,
                                RunContext& context, bool direct = false);

}  // namespace lockstep
