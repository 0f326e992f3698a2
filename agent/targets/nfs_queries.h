#pragma once

#include "agent/core/handler.h"

namespace lockstep {

// The queries and the job of nfs.proto.
Handlers nfs_handlers();

}  // namespace lockstep
