#pragma once

#include <fmt/format.h>

#include <string>

namespace lockstep {

// How messages name a device: "device 2 (NAME at ADDRESS)".
inline std::string gpu_label(size_t index, const std::string& name, const std::string& address) {
  return fmt::format("device {} ({}{}{})", index, name, address.empty() ? "" : " at ", address);
}

}  // namespace lockstep
