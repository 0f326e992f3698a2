#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

// The candidate that the word is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(const std::string& word,
                                   const std::vector<std::string>& candidates);

}  // namespace lockstep
