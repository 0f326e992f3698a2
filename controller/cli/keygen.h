#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command keygen_command();

}  // namespace lockstep
