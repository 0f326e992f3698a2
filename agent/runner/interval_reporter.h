#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>
#include "agent/core/meter.h"

namespace lockstep {

// Turns one group's meters into Interval messages, from a thread that is none of its workers'.
class IntervalReporter {
 public:
  using Send = std::function<void(pb::Interval)>;

  IntervalReporter(const std::vector<const Meter*>& meters, Instant start, Nanos step, Send send);

  // Sends what is due, and returns when more will be.
  Instant report(Instant now);
  // Sends the rest, once the clocks have stopped.
  void finish(Instant ended_at);

 private:
  // How far one meter has been reported.
  struct Cursor {
    const Meter* meter;
    uint64_t marks_seen = 0;
    std::deque<IntervalMarks::Mark> unreported;
    IntervalMarks::Mark reported;
    // Only their differences matter, so these may wrap. They are added as needed, since a cursor is
    // made in the moment before the start.
    std::vector<uint32_t> counts;
  };

  Instant end_of(uint64_t index) const {
    return start_ + (step_ * static_cast<int64_t>(index + 1));
  }
  void add_work(pb::Interval& interval, uint64_t index);
  static pb::Interval::Work take_work(Cursor& cursor, uint64_t index);
  void close_next();
  void send_held();

  std::vector<Cursor> cursors_;
  Instant start_;
  Nanos step_;
  // An interval is held back this long. If the clocks stop meanwhile it takes in the rest, which
  // would be too short to have a rate of its own.
  Nanos hold_;
  Send send_;
  uint64_t next_index_ = 0;
  std::optional<pb::Interval> held_;
};

}  // namespace lockstep
