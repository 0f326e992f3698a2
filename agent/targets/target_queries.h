#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of target.proto and kept.proto.
Handlers target_handlers();

}  // namespace lockstep
