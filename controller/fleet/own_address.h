#pragma once

#include <vector>

#include "controller/model/host.h"

namespace lockstep {

// A host whose name means loopback here, as Debian makes a machine's own, is this machine. Among
// other hosts it gets the address from which this machine reaches them, which they can call.
void give_own_hosts_an_outer_address(std::vector<HostSpec>& hosts);

}  // namespace lockstep
