#pragma once

#include <string>

#include "controller/compare/comparison.h"

namespace lockstep {

std::string render_comparison(const Comparison& comparison);
// `subtitle` names the two runs.
std::string render_comparison_html(const Comparison& comparison, const std::string& subtitle);

}  // namespace lockstep
