#pragma once

#include <string>
#include <string_view>

#include "proto/result.pb.h"

namespace lockstep {

// Throws bad_input that says whether the file is cut short, foreign or of a newer format.
pb::Result read_result(const std::string& path);
// The same for its text. Messages begin with `path`.
pb::Result parse_result(const std::string& path, std::string_view json);

}  // namespace lockstep
