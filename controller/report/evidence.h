#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// A measurement's evidence in one line. Counters at 0 are left out, unless they are the proof.
std::string describe_evidence(const pb::Measurement& measurement);

}  // namespace lockstep
