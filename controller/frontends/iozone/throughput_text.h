#pragma once

#include <string>
#include <vector>

#include "controller/frontends/iozone/matrix.h"

namespace lockstep::iozone {

// The preamble's lines for -l and -u.
std::string worker_range(const Request& request);
std::string throughput_heading(const Request& request, const Cell& cell);
std::string throughput_block(const Request& request, const Pass& pass, const Figure& figure);
std::string throughput_report(const std::vector<Matrix>& matrices);

}  // namespace lockstep::iozone
