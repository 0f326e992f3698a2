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

// What held the measurement back, as far as its evidence shows: "client CPU", "client link",
// "server CPU" or "server or path". `result` gives the hosts' link speeds.
std::string limit_of(const pb::Measurement& measurement, const pb::Result& result);

}  // namespace lockstep
