#pragma once

#include <string>
#include <vector>

#include "controller/report/params.h"

namespace lockstep {

// The figures whose limits are worth a line: no part of a mix, no test of the host itself that
// only its CPU held back, and of a sweep only the best.
Measurements figures_with_limits(const pb::Result& result);
// What --why tried, as headings and rows. Empty where it did not run.
std::vector<std::vector<std::string>> trial_rows(const pb::Measurement& figure);
// The command with the best options and its gain, or that nothing helped.
std::string best_command_in_words(const pb::Result& result, const pb::Measurement& figure);
// Each figure's path with how full each part was, its limit and its trials.
std::string html_limits(const pb::Result& result);

}  // namespace lockstep
