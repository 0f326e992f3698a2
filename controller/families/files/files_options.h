#pragma once

#include "controller/model/options.h"

namespace lockstep {

// In the order of TreeJob::Operation.
const std::vector<std::string>& files_test_names();
Options files_options();

// "stat:70+read:30", as TreeJob's weights. Throws bad_input.
std::vector<double> parse_operation_mix(std::string_view text);

}  // namespace lockstep
