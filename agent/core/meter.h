#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "agent/core/interval_marks.h"
#include "agent/core/progress_log.h"
#include "common/clock.h"
#include "common/histogram.h"

namespace lockstep {

// Counts one worker's operations in one lane. Nothing here allocates or locks. Only the worker
// writes; another thread may read what it has marked.
class Meter {
 public:
  Meter(std::string lane, double latency_scale, size_t log_capacity)
      : lane_(std::move(lane)), latency_scale_(latency_scale), log_(log_capacity) {}

  // One operation that ended at `now`.
  void record(Instant now, Nanos latency, uint64_t bytes) {
    latency_.add(latency.count());
    count(1, bytes);
    publish(now, latency.count());
  }

  // The parts of record(), for work that is timed in batches. A sample is in units of the latency
  // scale, and a mark says that the counts so far were reached at `now`.
  void sample(uint64_t latency) {
    latency_.add(latency);
    unmarked_max_ = std::max(unmarked_max_, latency);
  }
  void count(uint64_t ops, uint64_t bytes) {
    ops_ += ops;
    bytes_ += bytes;
  }
  void mark(Instant now) { publish(now, std::exchange(unmarked_max_, 0)); }

  uint64_t ops() const { return ops_; }
  uint64_t bytes() const { return bytes_; }
  Instant marked_at() const { return marked_at_.load(std::memory_order_relaxed); }
  const IntervalMarks& marks() const { return marks_; }

  const std::string& lane() const { return lane_; }
  double latency_scale() const { return latency_scale_; }
  const Histogram& latency() const { return latency_; }

  // Before the first mark.
  void begin_intervals(Instant start, Nanos step) { marks_.begin(start, step); }
  void fill_log(pb::Track& track, Instant start) const {
    log_.fill(track, start, {marked_at(), ops(), bytes()});
  }

 private:
  void publish(Instant now, uint64_t longest) {
    marked_at_.store(now, std::memory_order_relaxed);
    if (now >= due_at_) [[unlikely]] {
      keep_books(now);
    }
    marks_.update(ops_, bytes_, longest);
  }
  void keep_books(Instant now);

  // A cache line of its own, so that workers never write to each other's.
  alignas(64) uint64_t ops_ = 0;
  uint64_t bytes_ = 0;
  uint64_t unmarked_max_ = 0;
  std::atomic<Instant> marked_at_{};
  // When the log next wants an entry, or the interval ends.
  Instant due_at_ = Instant::min();
  Histogram latency_;
  IntervalMarks marks_;
  std::string lane_;
  double latency_scale_;
  ProgressLog log_;
};

}  // namespace lockstep
