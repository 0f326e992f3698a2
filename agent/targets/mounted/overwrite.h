#pragma once

#include <string>

#include "agent/core/handler.h"
#include "common/descriptor.h"

namespace lockstep {

// Opens a user's own file or device for writing, after the checks of CheckOverwrite.
Descriptor open_to_overwrite(const std::string& path, int flags, RunContext& context);

Handlers overwrite_handlers();

}  // namespace lockstep
