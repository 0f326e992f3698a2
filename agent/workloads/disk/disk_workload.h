#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// FileJob, and the DiskJob of older controllers.
Handlers disk_handlers();

}  // namespace lockstep
