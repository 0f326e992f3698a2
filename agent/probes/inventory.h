#pragma once

#include <map>
#include <string>

namespace lockstep {

// Equal for agents that share a kernel, and so a page cache. LOCKSTEP_MACHINE_ID overrides it.
std::string machine_id();

// Facts about this host under dotted names. It reads only /proc and /sys, so it cannot hang.
std::map<std::string, std::string> take_inventory();

}  // namespace lockstep
