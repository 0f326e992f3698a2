#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/model/options.h"

namespace lockstep {

// Lines for the user, before any load, about options that are valid but probably not what was
// meant: "warning: …" for a value that may have been misread, and "note: …" for an option that none
// of these tests uses.
std::vector<std::string> doubts_about(const std::vector<Settings>& tests);

// "100mb/s" is in bits, but who writes no capitals may not mean that.
std::optional<std::string> doubt_about_rate(const std::string& text);

}  // namespace lockstep
