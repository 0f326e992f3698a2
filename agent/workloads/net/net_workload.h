#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The queries and the job of net.proto.
Handlers net_handlers();

}  // namespace lockstep
