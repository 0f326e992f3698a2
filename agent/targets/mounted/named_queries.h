#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of named_file.proto.
Handlers named_file_handlers();

}  // namespace lockstep
