#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The queries of target.proto and kept.proto.
Handlers target_handlers();

}  // namespace lockstep
