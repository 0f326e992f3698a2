#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of placed_file.proto.
Handlers placed_file_handlers();

}  // namespace lockstep
