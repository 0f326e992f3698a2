#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// A counter's value in the unit that its name ends in: _bytes, _ns, _s or _share.
std::string format_evidence(const std::string& name, double value);

// A measurement's evidence in one line. Counters at 0 are left out, unless they are the proof.
std::string describe_evidence(const pb::Measurement& measurement);

}  // namespace lockstep
