#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The job of disk.proto.
Handlers disk_handlers();

}  // namespace lockstep
