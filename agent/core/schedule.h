#pragma once

#include <cstddef>
#include <cstdint>

#include "common/clock.h"
#include "proto/shape.pb.h"

namespace lockstep {

// When one worker's operations are due, counted from its start. It never waits for the storage, so
// a slow answer shows as latency and does not lower the load.
class Schedule {
 public:
  // Throws bad_input for a rate that is no number.
  Schedule(const pb::Pace& pace, size_t worker, uint64_t seed);

  bool paced() const { return gap_ns_ > 0; }
  // Of the next operation.
  Nanos due() const { return due_; }
  void advance();
  // How often it has advanced.
  uint64_t passed() const { return passed_; }

 private:
  double draw_gap();
  void place();

  double gap_ns_;
  bool poisson_;
  uint64_t random_state_;
  // From the start to the next operation.
  double gaps_ = 0;
  Nanos due_{0};
  uint64_t passed_ = 0;
};

}  // namespace lockstep
