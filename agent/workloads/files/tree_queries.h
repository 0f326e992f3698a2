#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of tree.proto.
Handlers tree_query_handlers();

}  // namespace lockstep
