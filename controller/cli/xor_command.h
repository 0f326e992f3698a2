#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command xor_command();

}  // namespace lockstep
