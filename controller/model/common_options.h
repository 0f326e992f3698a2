#pragma once

#include <string>
#include <vector>

#include "controller/model/options.h"

namespace lockstep {

// Options that mean the same in every family that has them. `fallback` may be empty.
Option tests_option(const std::vector<std::string>& names, const std::string& fallback);
Option threads_option(const std::string& fallback);
Option duration_option(const std::string& fallback);
Option clients_option();
Option rate_option();
Option warmup_option();
Option repeat_option();
Option no_stonewall_option();

// How many of the hosts --clients uses. Throws bad_input if there are too few.
size_t client_count(const Settings& point, size_t hosts);

}  // namespace lockstep
