#pragma once

#include "agent/core/run_context.h"
#include "agent/workloads/net/data_port.h"
#include "proto/net.pb.h"

namespace lockstep {

pb::RouteOutcome probe_routes(const pb::ProbeRoutes& request, const DataPort& port,
                              RunContext& context);

}  // namespace lockstep
