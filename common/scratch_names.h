#pragma once

#include <string_view>

namespace lockstep {

// Lockstep works in directories of its own, named with this prefix and holding this marker.
inline constexpr std::string_view kScratchPrefix = "lockstep-";
inline constexpr const char* kScratchMarker = ".lockstep-scratch";
// Every file and directory that Lockstep makes in one begins so.
inline constexpr std::string_view kOwnPrefix = "lockstep.";
// A kept file's label is named as the file, with this added.
inline constexpr std::string_view kLabelSuffix = ".label";

// Whether Lockstep gives such names: "lockstep.data.1.2", but not a user's "lockstep.json".
bool is_own_name(std::string_view name);

}  // namespace lockstep
