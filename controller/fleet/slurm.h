#pragma once

#include <vector>

#include "controller/fleet/agent_start.h"
#include "controller/fleet/host_list.h"

namespace lockstep {

// The nodes of the allocation that this process is in. Throws bad_input outside one.
std::vector<HostSpec> allocated_slurm_hosts();

struct SlurmAgents {
  Launcher launcher;
  // In the order of the hosts. The port is 0 for one among the launcher's failures.
  std::vector<Address> addresses;
};

// Starts one agent on each of these allocated nodes, with a single srun.
SlurmAgents start_slurm_agents(const std::vector<HostSpec>& hosts, AgentStart start,
                               const Launcher::Patience& patience);

}  // namespace lockstep
