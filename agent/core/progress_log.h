#pragma once

#include <cstdint>
#include <vector>

#include "common/clock.h"
#include "proto/record.pb.h"

namespace lockstep {

// A worker's totals over time, in constant memory: when it fills, it drops every second entry and
// takes new ones half as often.
class ProgressLog {
 public:
  struct Entry {
    Instant at;
    uint64_t ops = 0;
    uint64_t bytes = 0;
  };

  explicit ProgressLog(size_t capacity) : entries_(capacity) {}

  Instant due_at() const { return next_at_; }
  void append(const Entry& entry);
  // Writes the log, with `totals` as its last entry.
  void fill(pb::Track& track, Instant start, const Entry& totals) const;

 private:
  std::vector<Entry> entries_;
  size_t used_ = 0;
  Nanos interval_{0};
  Instant next_at_ = Instant::min();
};

}  // namespace lockstep
