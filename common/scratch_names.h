#pragma once

#include <string_view>

namespace lockstep {

// Lockstep works in directories of its own, named with this prefix and holding this marker.
inline constexpr std::string_view kScratchPrefix = "lockstep-";
inline constexpr const char* kScratchMarker = ".lockstep-scratch";
// Every file and directory that Lockstep makes in one begins so.
inline constexpr std::string_view kOwnPrefix = "lockstep.";

}  // namespace lockstep
