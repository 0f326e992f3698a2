#pragma once

#include "controller/model/plan.h"
#include "controller/session/session.h"

namespace lockstep {

// Starts the fleet, runs the plan and clears up. However that goes, `result` holds what was
// finished and says how the run ended.
ExitStatus execute(const Plan& plan, const FleetSpec& fleet_spec, Patience patience,
                   const Watchers& watchers, pb::Result& result);

}  // namespace lockstep
