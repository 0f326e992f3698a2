#pragma once

#include "agent/core/run_context.h"
#include "proto/net.pb.h"

namespace lockstep {

// The ports that the request allows, each with the GID to use. GIDs have other places in each
// host's table, so each host chooses its own: RoCE v2, and IPv4 before IPv6.
pb::RdmaPorts list_rdma_ports(const pb::ListRdmaPorts& request, RunContext& context);

}  // namespace lockstep
