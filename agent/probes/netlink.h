#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// What the bytes lack is zero.
template <typename Value>
Value value_in(std::string_view bytes, size_t offset = 0) {
  Value value{};
  std::ranges::copy(bytes.substr(std::min(offset, bytes.size()), sizeof value),
                    reinterpret_cast<char*>(&value));
  return value;
}

inline std::string text_in(std::string_view bytes) {
  return std::string(bytes.substr(0, bytes.find('\0')));
}

std::map<int, std::string_view> attributes_in(std::string_view bytes);
std::string attribute(uint16_t type, const std::string& value);
// The bodies of the kernel's replies; none if it refuses.
std::vector<std::string> ask_kernel(int protocol, uint16_t type, uint16_t flags,
                                    const std::string& body);

}  // namespace lockstep
