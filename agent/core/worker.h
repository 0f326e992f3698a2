#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <string>

#include "agent/core/meter.h"
#include "common/clock.h"

namespace lockstep {

// One thread of a phase, as its Task sees it.
//
// A worker with no meter serves others, as an echo server does: it takes no part in the stonewall,
// and runs until every clock on every host has stopped.
class Worker {
 public:
  Worker(size_t index, size_t log_capacity, Nanos duration)
      : index_(index), log_capacity_(log_capacity), duration_(duration) {}

  size_t index() const { return index_; }
  // 0 in a phase that runs until its work is done.
  Nanos duration() const { return duration_; }

  // Only while preparing.
  Meter& add_meter(const std::string& lane = {}, double latency_scale = 1);
  // Before that, where nobody will read the meters' progress logs.
  void shorten_logs() { log_capacity_ = 4; }
  // How many operations there are in all, where known, so that the time left can be shown.
  void expect_ops(uint64_t ops) { expected_ops_ = ops; }

  // When this worker's clock started.
  Instant started_at() const { return started_at_; }
  // When it was meant to, which is one instant for all hosts.
  Instant named_start() const { return named_start_; }
  // False from the stonewall or the end of the duration.
  bool running(Instant now) const { return now < stop_at_.load(std::memory_order_relaxed); }
  // Sleeps, which is no stall. False if the worker was stopped first.
  bool sleep_until(Instant wake_at);
  // Says that the last operation is issued, and the flush begins.
  void begin_flush();
  // Work that no meter sees calls this now and then, or it is taken for stalled. It throws
  // Cancelled when the run is ending.
  void show_life();
  // Until the next sign of life, no wait is a stall.
  void rest() { alive_at_ = Instant::max(); }

 private:
  friend class WorkerPool;

  void stop_at(Instant instant);
  Instant last_sign_of_life(bool with_meters) const;

  size_t index_;
  size_t log_capacity_;
  Nanos duration_;
  std::list<Meter> meters_;
  uint64_t expected_ops_ = 0;
  Instant started_at_;
  Instant named_start_;
  // The start, the end and the CPU time, which every lane shares.
  pb::Track timing_;

  std::atomic<Instant> stop_at_ = Instant::max();
  std::atomic<Instant> alive_at_ = monotonic_now();
  std::atomic<bool> issuing_ = true;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable stopped_;
};

}  // namespace lockstep
