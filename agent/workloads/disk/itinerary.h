#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "agent/data/operation_source.h"

namespace lockstep {

// A worker's coming operations: its source's, fetched in batches and cut off at the job's limits.
class Itinerary {
 public:
  Itinerary(const pb::FileJob& job, uint64_t seed);

  void begin_pass();
  // Gives the latest pass again from its start, from this source if there is one.
  void replay_pass(std::unique_ptr<OperationSource> source);

  bool empty() const { return next_ == end_; }
  // Only when empty. False once the pass is over, or a limit is reached.
  bool refill();
  const Wanted& peek() const { return *next_; }
  const Wanted& take() { return *next_++; }

  uint64_t passes_begun() const { return passes_; }
  bool limit_reached() const { return empty() && (left_.bytes == 0 || left_.ops == 0); }

 private:
  struct Allowance {
    uint64_t bytes;
    uint64_t ops;
  };

  std::unique_ptr<OperationSource> source_;
  bool limited_;
  Allowance left_;
  Allowance left_before_pass_;
  uint64_t passes_ = 0;
  std::array<Wanted, 64> batch_{};
  const Wanted* next_ = nullptr;
  const Wanted* end_ = nullptr;
};

}  // namespace lockstep
