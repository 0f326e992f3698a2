#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// "2 outages, the longest 4.6 s. 184,220 writes acknowledged, none lost." Empty for a run with no
// integrity test.
std::string integrity_answer(const pb::Result& result);
// Each in enough detail for a vendor's ticket.
std::vector<std::string> violation_lines(const pb::Result& result);

}  // namespace lockstep
