#pragma once

#include "controller/cli/command.h"
#include "controller/plan/family.h"

namespace lockstep {

// The family must outlive the command.
Command family_command(const Family& family);

}  // namespace lockstep
