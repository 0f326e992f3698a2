#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "common/error.h"

namespace lockstep {

// The candidate that the word is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(const std::string& word,
                                   const std::vector<std::string>& candidates);

// "unknown WHAT 'WORD'; did you mean 'NEAREST'?"
Error unknown_word(std::string_view what, std::string_view word,
                   const std::vector<std::string>& known);

}  // namespace lockstep
