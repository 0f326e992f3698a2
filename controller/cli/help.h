#pragma once

#include <string>

#include "controller/cli/command.h"

namespace lockstep {

std::string render_overview();
std::string render_help(const Command& command);

}  // namespace lockstep
