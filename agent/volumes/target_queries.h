#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The queries of target.proto.
Handlers target_handlers();

}  // namespace lockstep
