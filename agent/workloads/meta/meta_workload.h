#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The job of meta.proto.
Handlers meta_handlers();

}  // namespace lockstep
