#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace lockstep {

struct AcceleratorsFed {
  // 0 if even one was not.
  uint64_t fed = 0;
  // How many the rate of the smallest trial that failed would feed. Nothing if none failed.
  std::optional<double> by_rate;
};

// Gives the utilisation of that many accelerators, in a short trial or in a run that `confirms`;
// nothing if a host was lost.
using FeedTrial = std::function<std::optional<double>(uint64_t accelerators, bool confirms)>;

// Finds the most accelerators that are at least `wanted` busy, from a guess and up to `most`. The
// last trial confirms, and is of the answer unless that is 0.
AcceleratorsFed find_most_fed(uint64_t guess, uint64_t most, double wanted, const FeedTrial& trial);

}  // namespace lockstep
