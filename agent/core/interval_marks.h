#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>
#include "common/clock.h"

namespace lockstep {

// A worker's totals at the end of each recent interval. The worker writes, without waiting, and one
// other thread reads. So work counts in the interval in which it ended, however late it is read.
class IntervalMarks {
 public:
  struct Mark {
    uint64_t index = 0;
    // Since the start.
    uint64_t ops = 0;
    uint64_t bytes = 0;
    // The longest latency in the interval.
    uint64_t max = 0;
  };

  // For the worker.
  void begin(Instant start, Nanos step);
  void update(uint64_t ops, uint64_t bytes, uint64_t latency) {
    open_.ops.store(ops, std::memory_order_relaxed);
    open_.bytes.store(bytes, std::memory_order_relaxed);
    if (latency > open_.max.load(std::memory_order_relaxed)) [[unlikely]] {
      open_.max.store(latency, std::memory_order_relaxed);
    }
  }
  Instant ends_at() const { return ends_at_; }
  // Closes the open interval, and opens the one that holds `now`.
  void turn(Instant now);

  // For the reader.
  Mark latest() const { return open_.load(); }
  // The marks that were closed after the first `seen`, which it advances, and then the open one.
  std::vector<Mark> since(uint64_t& seen) const;

 private:
  struct SharedMark {
    std::atomic<uint64_t> index, ops, bytes, max;

    Mark load() const;
    void store(const Mark& mark);
  };

  SharedMark open_;
  Instant start_;
  Nanos step_{0};
  Instant ends_at_ = Instant::max();
  std::atomic<uint64_t> closed_count_ = 0;
  std::array<SharedMark, 256> closed_;
};

}  // namespace lockstep
