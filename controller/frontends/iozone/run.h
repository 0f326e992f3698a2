#pragma once

#include <string>
#include <vector>

#include "common/error.h"

namespace lockstep::iozone {

// Does what `iozone WORDS...` would. `command` is the whole command line, for the result.
ExitStatus run(const std::vector<std::string>& words, const std::vector<std::string>& command);

}  // namespace lockstep::iozone
