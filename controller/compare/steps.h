#pragma once

#include <span>
#include <vector>

namespace lockstep {

struct Steps {
  // Where each new level begins, in order.
  std::vector<size_t> places;
  // The standard deviation about the levels, as a share.
  double noise = 0;
};

// Finds where positive values, in order of time, moved to a new level and stayed there for two or
// more. A series that only varies by chance has a step about once in a thousand.
Steps find_steps(std::span<const double> values);

// Their logarithms, in which each lone odd value has given way to its neighbours.
std::vector<double> calm_logarithms(std::span<const double> values);

// The places beside a step's own at which it may as well have come, the likeliest first. `values`
// are those of its two levels.
std::vector<size_t> rival_places(std::span<const double> values, size_t place, double noise);

}  // namespace lockstep
