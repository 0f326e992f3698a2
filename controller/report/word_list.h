#pragma once

#include <string>
#include <vector>

#include "common/text.h"

namespace lockstep {

// "a, b and c".
inline std::string list_in_words(std::vector<std::string> parts) {
  if (parts.size() < 2) return join(parts, "");
  const std::string last = parts.back();
  parts.pop_back();
  return join(parts, ", ") + " and " + last;
}

}  // namespace lockstep
