#pragma once

#include <string>
#include <vector>

#include "controller/report/params.h"

namespace lockstep {

// Whether these varying params are settings to choose among, and not only a test's cases.
bool is_sweep(const std::vector<std::string>& varying);

// One test's sweep, with the best setting marked.
std::string render_grid(const Measurements& sweep);

}  // namespace lockstep
