#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// A measurement's pairs for a terminal: a row for each sender and a column for each receiver or,
// where that would not fit, a summary and the worst pairs. Empty if it has no pairs.
std::string format_pairs(const pb::Measurement& measurement);

// Whether the headline is the median pair's figure, which says nothing of the other pairs.
bool headline_is_median_pair(const pb::Measurement& measurement);
// A failed pair, or else the slowest. There must be some.
const pb::PairFigure& worst_pair(const pb::Measurement& measurement);

}  // namespace lockstep
