#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// Rises only when an older peer could no longer take part in a run.
inline constexpr uint32_t kProtocolVersion = 1;
inline constexpr uint16_t kDefaultAgentPort = 7440;

std::string release_version();

}  // namespace lockstep
