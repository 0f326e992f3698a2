#pragma once

#include "proto/result.pb.h"

namespace lockstep {

// The result for someone outside: every figure, and no host's name, address, path, label or kernel
// detail. Hosts become host-1, host-2 and so on.
pb::Result redacted(pb::Result result);

}  // namespace lockstep
