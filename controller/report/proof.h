#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// One sentence on what the sources of the file figures prove, and what they leave open. Empty if
// no figure has a source.
std::string describe_proof(const pb::Result& result);

}  // namespace lockstep
