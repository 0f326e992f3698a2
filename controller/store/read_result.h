#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// Throws bad_input that says whether the file is cut short, foreign or of a newer format.
pb::Result read_result(const std::string& path);

}  // namespace lockstep
