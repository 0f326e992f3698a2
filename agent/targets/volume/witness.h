#pragma once

#include <string>
#include <vector>

#include "agent/core/run_context.h"
#include "agent/probes/backing.h"

namespace lockstep {

// Lets the storage beneath a mounted target excuse a long wait. See SharedHeadway.
void watch_storage(RunContext& context, const std::string& target, const Backing& backing,
                   const std::string& mount_point);

// Remembers, for the run, the interface that leads to a target's server.
void watch_link(RunContext& context, const std::string& target, const std::string& interface);
// Adds what that interface has carried for all of its users, if there is one.
void add_link_counters(std::vector<pb::Counter>& counters, RunContext& context,
                       const std::string& target);

}  // namespace lockstep
