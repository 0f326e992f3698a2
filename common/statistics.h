#pragma once

#include <vector>

namespace lockstep {

// The value at that share (0 to 1) of the way through the sorted values, of which there must be
// some, interpolating between neighbours.
double quantile(std::vector<double> values, double share);
inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace lockstep
