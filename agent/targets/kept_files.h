#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of kept.proto.
Handlers kept_file_handlers();

}  // namespace lockstep
