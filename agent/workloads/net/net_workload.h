#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries and the job of net.proto.
Handlers net_handlers();

}  // namespace lockstep
