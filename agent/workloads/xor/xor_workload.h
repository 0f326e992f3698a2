#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The job of xor.proto.
Handlers xor_handlers();

}  // namespace lockstep
