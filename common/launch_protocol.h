#pragma once

#include <string_view>

namespace lockstep {

// An agent that is started for one run talks to its launcher through standard input and output.
// It reads its key, ended by kEndOfLaunchKey, and answers "MARKER port N". From then on it lives
// only for as long as bytes keep arriving.
inline constexpr std::string_view kLaunchMarker = "@lockstep-launch ";
inline constexpr std::string_view kEndOfLaunchKey = "\n.\n";

}  // namespace lockstep
