#pragma once

#include "controller/cli/command.h"

namespace lockstep {

Command fio_command();

}  // namespace lockstep
