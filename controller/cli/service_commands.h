#pragma once

#include <vector>

#include "controller/cli/command.h"

namespace lockstep {

// serve, and the commands that act on a service.
std::vector<Command> service_commands();

}  // namespace lockstep
