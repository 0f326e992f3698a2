#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// The table of a plan's checks for a terminal; nothing where it had none.
std::string render_verdicts(const pb::Result& result);

// "pass", "FAIL" or "UNPROVEN".
std::string verdict_in_a_word(const pb::Verdict& verdict);

}  // namespace lockstep
