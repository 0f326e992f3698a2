#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// Serves kernel.proto: the mem, cpu and os families.
Handlers kernel_handlers();

}  // namespace lockstep
