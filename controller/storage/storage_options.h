#pragma once

#include <optional>
#include "controller/analysis/steady.h"
#include "controller/model/options.h"

namespace lockstep {

// What every storage family has: the load, the searches, the caches and the observers. A family's
// params name a cold cache only if it `always_names_cache`.
Options storage_options(bool always_names_cache = true);
// For the families whose files have a size.
Options sized_file_options();

// From --until-steady or --settled. Throws bad_input.
std::optional<SteadyRule> steady_rule_of(const Settings& settings);

}  // namespace lockstep
