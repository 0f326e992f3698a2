#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// The questions that a plan's `answer` can name.
std::vector<std::string> answer_names();

// One sentence, from the figures alone. It says so where they are missing, or may be a cache's.
std::string answer_of(const std::string& question, const pb::Result& result);

// From the first worker's start to the end of the last one's flush.
double seconds_in_all(const pb::Measurement& measurement);

}  // namespace lockstep
