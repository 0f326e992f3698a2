#pragma once

#include <string>

#include "controller/report/exact.h"

namespace lockstep {

// The parts of the report that can be read where scripts don't run, as in a mail viewer.

// Errors, a card for each test, the verdicts and the findings.
std::string html_overview(const pb::Result& result, const std::vector<Measurements>& groups);
std::string html_figures(const Measurements& group);
std::string html_inventory(const pb::Result& result);

}  // namespace lockstep
