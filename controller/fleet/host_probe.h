#pragma once

#include <vector>

#include "controller/fleet/fleet.h"

namespace lockstep {

// How many hosts one probe should take, so that it ends within seconds. 0 for a fleet that only a
// run can reach, as under Slurm or Kubernetes.
size_t hosts_in_a_probe(const FleetSpec& fleet);
// Whether each answers: its agent, or its ssh where the agents are launched.
std::vector<bool> probe_hosts(const FleetSpec& fleet, const std::vector<HostSpec>& hosts);

}  // namespace lockstep
