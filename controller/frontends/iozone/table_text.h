#pragma once

#include <string>
#include <vector>

#include "controller/frontends/iozone/matrix.h"

namespace lockstep::iozone {

std::string table_header(const Request& request);
std::string table_row(const Request& request, const Figures& figures, const Cell& cell);
std::string table_report(const std::vector<Matrix>& matrices);

}  // namespace lockstep::iozone
