#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

struct Flag {
  // Without the dash: "a", "+n".
  std::string_view name;
  // The operand's name in the help; empty for a flag that takes none.
  std::string_view operand;
  std::string_view help;
  // The preamble's line, where it is always the same.
  std::string_view echo = {};
  // Absent where being in Request::given is all the effect.
  std::function<void(Request&, const std::string&)> apply = {};
};

// Null for a flag that is unknown or refused.
const Flag* find_flag(std::string_view name);
// The one line for a flag that find_flag doesn't know.
std::string refusal_of(std::string_view name);
std::string flag_help();

}  // namespace lockstep::iozone
