#pragma once

#include <string>

#include "controller/frontends/iozone/figures.h"

namespace lockstep::iozone {

// The file of -b: a bare BIFF2 (Excel 2) sheet, with IOzone's cells.
std::string plain_sheet(const Request& request, const Figures& figures);

}  // namespace lockstep::iozone
