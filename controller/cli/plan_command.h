#pragma once

#include "controller/cli/command.h"

namespace lockstep {

// lockstep run PLAN
Command plan_command();
Command profile_command();

}  // namespace lockstep
