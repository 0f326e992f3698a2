#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// One test at one load.
struct LoadPoint {
  // Operations in flight, all hosts together.
  double load = 0;
  double value = 0;
};

// Places in a list of points, which must not be empty.
struct Knee {
  size_t peak = 0;
  // The least load that gives 95% of the peak.
  size_t knee = 0;
};

Knee find_knee(const std::vector<LoadPoint>& points);

// For the peak's method.limit: "client CPU", "client link", "server CPU" or "server or path".
std::string side_of_the_limit(const pb::Measurement& peak);

}  // namespace lockstep
