#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command hosts_command();

}  // namespace lockstep
