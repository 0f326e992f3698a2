#pragma once

#include "controller/cli/command.h"

namespace lockstep {

// The commands that read saved results.
Command report_command();
Command compare_command();

}  // namespace lockstep
