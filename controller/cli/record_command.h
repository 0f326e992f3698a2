#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command record_command();

}  // namespace lockstep
