#pragma once

#include <string>

#include "agent/core/run_context.h"
#include "common/descriptor.h"

namespace lockstep {

// Opens a target, and throws unless it lies on the file system where this run first found it: what
// an unmount uncovers has the same path.
Descriptor open_place(const std::string& path, int flags, RunContext& context);

}  // namespace lockstep
