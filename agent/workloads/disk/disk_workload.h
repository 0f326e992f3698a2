#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job of disk.proto.
Handlers disk_handlers();

}  // namespace lockstep
