#pragma once

#include "controller/cli/command.h"

namespace lockstep {
Command explain_command();

}  // namespace lockstep
