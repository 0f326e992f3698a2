#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The job and the queries of tree.proto.
Handlers tree_handlers();

}  // namespace lockstep
