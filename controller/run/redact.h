#pragma once

#include "proto/result.pb.h"

namespace lockstep {

// The result for someone outside: every figure, and no word that the site chose. It is built from
// the lists in public_parts.h. Hosts become host-1, host-2 and so on, and other names likewise. No
// prose is copied; findings, checks and the answer are worded again from what stays.
pb::Result redacted(const pb::Result& result);

}  // namespace lockstep
