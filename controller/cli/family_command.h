#pragma once

#include "controller/cli/command.h"
#include "controller/families/table.h"

namespace lockstep {

// The family must outlive the command.
Command family_command(const Family& family);

}  // namespace lockstep
