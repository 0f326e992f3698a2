#pragma once

#include <optional>

#include "controller/analysis/measure.h"

namespace lockstep {

// SNIA's rule for storage, with the series' points as its rounds: over five of them, the range is
// within 20% of their mean, and the fitted line moves by at most 10% of it.
// A Group::stop_rule: whether the last five whole points meet it.
bool has_become_steady(const pb::Series& series);

// The last stretch of the phase that meets it.
std::optional<Stretch> steady_stretch(const GroupRecord& record);

// Adds `unsteady` to a figure that was to run until steady, and never was.
void add_never_steady(pb::Measurement& measurement);

}  // namespace lockstep
