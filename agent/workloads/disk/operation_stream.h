#pragma once

#include <array>
#include <memory>
#include "agent/core/schedule.h"
#include "agent/data/operation_source.h"

namespace lockstep {

// A worker's coming operations: its source's, fetched in batches and cut off at the job's limits,
// with the flushes and the think time between them, and with the times at which they are due.
class OperationStream {
 public:
  // The job must outlive it.
  OperationStream(const pb::FileJob& job, uint64_t seed, size_t worker);

  void begin_pass();
  // Gives the latest pass again from its start, from this source if there is one.
  void replay_pass(std::unique_ptr<OperationSource> source);
  // For when the clock starts after a ramp. With `anew`, so does the work.
  void restart(bool anew);

  bool empty() const { return next_ == end_; }
  // Only when empty. False once the pass is over, or a limit is reached.
  bool refill();
  const Wanted& peek() const { return *next_; }
  const Wanted& take() { return *next_++; }
  // A flush is always in the batch of the write that it follows.
  bool is_flush_next() const { return !empty() && peek().kind == OperationKind::kFlush; }

  bool paced() const { return schedule_.paced(); }
  // Of the next read or write, even if the pass has none left.
  Nanos next_due() const;
  uint64_t passes_begun() const { return passes_; }
  bool limit_reached() const { return empty() && (left_.bytes == 0 || left_.ops == 0); }

 private:
  static constexpr size_t kBatch = 64;
  struct Allowance {
    uint64_t bytes;
    uint64_t ops;
  };

  size_t add_flushes_and_waits(size_t count);
  void set_due_times();

  const pb::FileJob& job_;
  size_t worker_;
  std::unique_ptr<OperationSource> source_;
  Schedule schedule_;
  bool limited_;
  bool has_pauses_;
  Allowance whole_;
  Allowance left_ = whole_;
  Allowance left_before_pass_ = whole_;
  uint64_t passes_ = 0;
  uint64_t operations_ = 0;
  uint64_t writes_ = 0;
  Wanted* next_ = nullptr;
  Wanted* end_ = nullptr;
  // Each of the source's may be followed by a flush and a wait.
  std::array<Wanted, 3 * kBatch> batch_{};
};

}  // namespace lockstep
