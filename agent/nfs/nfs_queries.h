#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The queries and the job of nfs.proto.
Handlers nfs_handlers();

}  // namespace lockstep
