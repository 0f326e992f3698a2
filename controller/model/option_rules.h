#pragma once

#include "controller/model/group.h"
#include "controller/model/options.h"

namespace lockstep {

// "--launch ssh, or --local", from conditions in the form of Option::needs.
std::string flags_in_words(std::vector<std::string> conditions);

// Throws bad_input where an option that is on excludes another.
void refuse_conflicts(const Settings& settings);

// Those of one point of a sweep that tell figures apart.
Params params_of(const Settings& point);

}  // namespace lockstep
