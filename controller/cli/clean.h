#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command clean_command();

}  // namespace lockstep
