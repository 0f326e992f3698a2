#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// The table of a plan's checks for a terminal; nothing where it had none.
std::string render_verdicts(const pb::Result& result);

}  // namespace lockstep
