#pragma once

#include <vector>

#include "controller/fleet/fleet.h"
#include "controller/model/options.h"

namespace lockstep {

Options observer_options();

// Puts the hosts of --observe at the end of the fleet, so that the clients keep their places.
void add_observers(const Settings& settings, FleetSpec& fleet);
// The hosts that carry load.
std::vector<HostSpec> clients_of(const FleetSpec& fleet);

}  // namespace lockstep
