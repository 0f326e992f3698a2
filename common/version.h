#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// A controller and an agent must agree in this and in their release. It rises with a change to the
// protocol, so that it also tells apart two builds between releases.
inline constexpr uint32_t kProtocolVersion = 3;
inline constexpr uint16_t kDefaultAgentPort = 7440;

std::string release_version();

}  // namespace lockstep
