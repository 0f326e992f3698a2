#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job and the query of gpu.proto.
Handlers gpu_handlers();

}  // namespace lockstep
