#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command iozone_command();

}  // namespace lockstep
