#pragma once

#include <cstdint>
#include <vector>

#include "common/clock.h"
#include "common/histogram.h"
#include "proto/walk.pb.h"

namespace lockstep {

// One histogram for each step of time, in memory that is set aside before the start. Once that is
// full, the last one takes in all that follows.
class LatencyLog {
 public:
  LatencyLog(Nanos step, size_t room);

  // `at` counts from the start.
  void add(Nanos at, Nanos latency) {
    if (at >= step_end_) [[unlikely]] {
      close_step(at);
    }
    ++counts_[Histogram::bucket_of(latency.count())];
  }
  void fill(Nanos end, pb::WorkerAccount::Log& log) const;

 private:
  struct Entry {
    Nanos end;
    uint64_t count;
    uint32_t bucket;
  };
  void close_step(Nanos at);

  Nanos step_;
  Nanos step_end_;
  std::vector<uint64_t> counts_ = std::vector<uint64_t>(Histogram::kBuckets);
  std::vector<Entry> entries_;
};

}  // namespace lockstep
