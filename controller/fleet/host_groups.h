#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/fleet/host_text.h"
#include "controller/model/host.h"

namespace lockstep {

// The hosts of the wanted groups ("@a,@b", or all if empty), each once. Nothing for a file that is
// no inventory.
std::optional<std::vector<HostSpec>> read_grouped_hosts(HostText& file, const std::string& wanted,
                                                        const std::set<std::string>& labels);

}  // namespace lockstep
