#pragma once

#include "agent/core/run_context.h"
#include "proto/net.pb.h"

namespace lockstep {

// A smaller datagram fits any link, and so is never split into fragments.
inline constexpr size_t kLargestWholeDatagram = 1232;

// The share of the kernel's memory for joining IP fragments that is in use. Once it is full, no
// datagram over the MTU arrives until old fragments expire.
double reassembly_memory_share();

pb::AwaitReassembly await_reassembly(const pb::AwaitReassembly& query, RunContext& context);

}  // namespace lockstep
