#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job of meta.proto.
Handlers meta_handlers();

}  // namespace lockstep
