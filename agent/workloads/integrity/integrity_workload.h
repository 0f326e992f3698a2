#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job of integrity.proto.
Handlers integrity_handlers();

}  // namespace lockstep
