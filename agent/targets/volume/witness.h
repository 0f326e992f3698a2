#pragma once

#include <string>
#include <vector>

#include "agent/core/run_context.h"
#include "agent/probes/backing.h"
#include "agent/probes/gauges.h"
#include "proto/target.pb.h"

namespace lockstep {

// Lets the storage beneath a mounted target excuse a long wait. See SharedHeadway.
void watch_storage(RunContext& context, const std::string& target, const Backing& backing,
                   const std::string& mount_point);

// Remembers, for the run, the interface and the address that lead to a target's server.
void watch_path(RunContext& context, const std::string& target, const pb::MountFacts& mount);
// None where the target has no server.
Gauges path_gauges(RunContext& context, const std::string& target);
// Adds what that interface has carried for all of its users, if there is one.
void add_link_counters(std::vector<pb::Counter>& counters, RunContext& context,
                       const std::string& target);

}  // namespace lockstep
