#pragma once

#include <optional>
#include <span>

#include "controller/compare/steps.h"

namespace lockstep {

// A level, and then a steady change up to the latest value.
struct Drift {
  // Where the level begins. The drift stands for every step after that.
  size_t level_from = 0;
  // The last value at that level.
  size_t from = 0;
  double before = 0;
  double after = 0;
  // The standard deviation about the line, as a share.
  double noise = 0;
};

// Nothing where the steps describe the values better, or chance could have made the slope.
std::optional<Drift> find_drift(std::span<const double> values, const Steps& steps);

}  // namespace lockstep
