#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries of target.proto, kept.proto, nfs.proto and witness.proto.
Handlers target_handlers();

}  // namespace lockstep
