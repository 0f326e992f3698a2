#pragma once

#include <atomic>
#include <string>

#include "agent/core/progress_log.h"
#include "common/clock.h"
#include "common/histogram.h"

namespace lockstep {

// Counts one worker's operations in one lane. Nothing here allocates or locks. Only the worker
// writes; the totals are atomic so that the live view can read them.
class Meter {
 public:
  Meter(std::string lane, double latency_scale, size_t log_capacity)
      : lane_(std::move(lane)), latency_scale_(latency_scale), log_(log_capacity) {}

  // One operation that ended at `now`.
  void record(Instant now, Nanos latency, uint64_t bytes) {
    sample(latency.count());
    count(1, bytes);
    mark(now);
  }

  // The parts of record(), for work that is timed in batches. A sample is in units of the latency
  // scale, and a mark says that the counts so far were reached at `now`.
  void sample(uint64_t latency) { latency_.add(latency); }
  void count(uint64_t ops, uint64_t bytes) {
    ops_.store(this->ops() + ops, std::memory_order_relaxed);
    bytes_.store(this->bytes() + bytes, std::memory_order_relaxed);
  }
  void mark(Instant now) {
    marked_at_.store(now, std::memory_order_relaxed);
    if (log_.is_due(now)) [[unlikely]] {
      log_.append({now, ops(), bytes()});
    }
  }

  uint64_t ops() const { return ops_.load(std::memory_order_relaxed); }
  uint64_t bytes() const { return bytes_.load(std::memory_order_relaxed); }
  Instant marked_at() const { return marked_at_.load(std::memory_order_relaxed); }

  const std::string& lane() const { return lane_; }
  double latency_scale() const { return latency_scale_; }
  const Histogram& latency() const { return latency_; }
  void fill_log(pb::Track& track, Instant start) const {
    log_.fill(track, start, {marked_at(), ops(), bytes()});
  }

 private:
  // A cache line of its own, so that workers never write to each other's.
  alignas(64) std::atomic<uint64_t> ops_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<Instant> marked_at_{};
  Histogram latency_;
  std::string lane_;
  double latency_scale_;
  ProgressLog log_;
};

}  // namespace lockstep
