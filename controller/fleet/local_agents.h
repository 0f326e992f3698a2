#pragma once

#include <memory>
#include <string>

#include "controller/fleet/fleet.h"

namespace lockstep {

// The lockstep-agent beside this program.
std::string agent_program();

// Each agent inherits one end of a socket pair, so there is no port or path for anyone else to
// reach. All read one pipe that only we hold open, so they exit however we end.
std::unique_ptr<Launched> launch_local_agents(const FleetSpec& spec);

}  // namespace lockstep
