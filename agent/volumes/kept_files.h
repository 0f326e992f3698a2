#pragma once

#include "agent/workloads/table.h"

namespace lockstep {

// The queries of kept.proto.
Handlers kept_file_handlers();

}  // namespace lockstep
