#pragma once

#include "agent/core/run_context.h"
#include "agent/workloads/net/data_port.h"

namespace lockstep {

// Makes all the calls at once, and puts those that were answered with the token on the shelf.
pb::DialOutcome dial_flows(const pb::DialFlows& request, DataPort& port, RunContext& context);

}  // namespace lockstep
