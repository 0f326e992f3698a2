#pragma once

#include <functional>
#include "controller/fleet/fleet.h"
#include "controller/model/agenda.h"
#include "controller/session/driver.h"

namespace lockstep {

// Starts the fleet, goes through the agenda and clears up. However that goes, `result` holds what
// was finished and says how the run ended. `stop_wanted` is asked several times a second.
ExitStatus execute(const Agenda& agenda, const FleetSpec& fleet_spec, Timing timing,
                   const Watchers& watchers, const std::function<bool()>& stop_wanted,
                   pb::Result& result);

// The same among agents that are there already. Returns whether every step ran.
bool run_agenda(const Agenda& agenda, Driver& driver);

}  // namespace lockstep
