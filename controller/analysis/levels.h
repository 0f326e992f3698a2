#pragma once

#include <span>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// A stretch of a series, from one point up to but not including another, and its mean.
struct Plateau {
  size_t from = 0;
  size_t to = 0;
  double value = 0;
};

// Cuts the series where its level changes by more than its noise, for at least `shortest` points.
// One that holds its level is one plateau.
std::vector<Plateau> find_plateaus(std::span<const double> rates, size_t shortest);

// Sets the measurement's levels, if its rate changed while all workers were at work. The first
// `buffered` bytes or operations may have gone only to a buffer, and are passed over.
void find_levels(pb::Measurement& measurement, double buffered = 0);
// The same, with the finding `unsteady`. Any family whose figure is a rate may call it.
void find_unsteady(pb::Measurement& measurement, double buffered = 0);

}  // namespace lockstep
