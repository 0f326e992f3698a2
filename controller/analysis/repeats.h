#pragma once

#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// One measurement from several runs of the same thing: the middle run, with the median as its
// value, the spread and confidence interval, and `noisy` where deserved. A single run is unchanged.
pb::Measurement combine_repeats(std::vector<pb::Measurement> runs);

}  // namespace lockstep
