#pragma once

#include <string>

#include "controller/cli/command.h"

namespace lockstep {

std::string render_overview();
// For --help.
std::string render_help(const Command& command);
// For -h: one screen.
std::string render_short_help(const Command& command);

}  // namespace lockstep
