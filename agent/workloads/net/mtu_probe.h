#pragma once

#include "agent/core/run_context.h"
#include "agent/workloads/net/data_port.h"

namespace lockstep {

// It relies on the peer's answers alone, and so needs no help from ICMP.
pb::MtuOutcome probe_mtu(const pb::ProbeMtu& request, const DataPort& port, RunContext& context);

}  // namespace lockstep
