#pragma once

#include <string>
#include <vector>

#include "controller/families/disk/pass_setup.h"
#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// By worker number, for the largest count.
std::vector<FileSpot> places_of(const Request& request);
// For a run on this machine. Throws bad_input.
void require_directories(const Request& request);

}  // namespace lockstep::iozone
