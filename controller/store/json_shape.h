#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

// What one pass over JSON text can tell without parsing it, and so without memory.
struct JsonShape {
  uint64_t objects = 0;
  uint64_t members = 0;
  uint64_t commas = 0;
  // It ends inside a string, an object or a list.
  bool unclosed = false;
  // The number under the outermost object's "format".
  std::optional<double> format;
};

JsonShape shape_of_json(std::string_view json);

}  // namespace lockstep
