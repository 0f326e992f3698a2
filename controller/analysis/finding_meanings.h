#pragma once

#include <map>
#include <string>

namespace lockstep {

// What each code of a finding means, in words that hold for any run.
const std::map<std::string, std::string>& finding_meanings();

}  // namespace lockstep
