#pragma once

#include "controller/cli/command.h"

namespace lockstep {

// The commands that look over many kept runs.
Command runs_command();
Command trend_command();
Command baseline_command();
Command prune_command();

}  // namespace lockstep
