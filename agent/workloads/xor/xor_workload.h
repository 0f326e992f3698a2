#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job of xor.proto.
Handlers xor_handlers();

}  // namespace lockstep
