#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "agent/probes/counter.h"

namespace lockstep {

// What iostat shows of a block device, for all of its users. Empty for any other number.
std::vector<pb::Counter> read_disk_activity(dev_t device);
// As in /dev, or empty.
std::string disk_name(dev_t device);

// The time of all of the machine's CPUs, and how much of it was idle.
std::vector<pb::Counter> read_machine_idleness();

}  // namespace lockstep
