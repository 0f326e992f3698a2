#pragma once

#include <algorithm>
#include <vector>

#include "common/clock.h"

namespace lockstep {

struct TimeStretch {
  Instant from;
  Instant to;
  bool unending = false;

  Nanos length() const { return to - from; }
};
using TimeStretches = std::vector<TimeStretch>;

// What lies in both.
inline TimeStretches common_stretches(const TimeStretches& some, const TimeStretches& others) {
  TimeStretches common;
  for (const TimeStretch& one : some) {
    for (const TimeStretch& other : others) {
      const TimeStretch both{std::max(one.from, other.from), std::min(one.to, other.to),
                             one.unending && other.unending};
      if (both.length() > 0ns) common.push_back(both);
    }
  }
  return common;
}

// How much of the stretch lies in any of the others, which may overlap.
inline Nanos covered_length(const TimeStretch& stretch, const TimeStretches& others) {
  TimeStretches parts = common_stretches({stretch}, others);
  std::ranges::sort(parts, {}, &TimeStretch::from);
  Nanos covered{0};
  Instant reached = stretch.from;
  for (const TimeStretch& part : parts) {
    covered += std::max(part.to, reached) - std::max(part.from, reached);
    reached = std::max(reached, part.to);
  }
  return covered;
}

}  // namespace lockstep
