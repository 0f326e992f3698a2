#pragma once

#include <deque>
#include <optional>

#include "controller/trace/thread_clocks.h"

namespace lockstep {

// One direction of a pipe or a socket. By counting its bytes, it finds the write that a read
// needed, and the read that made room for a write. The latest of each would chain both ends in
// lockstep.
class TracedChannel {
 public:
  using Signal = ThreadClock::Signal;

  void begin_write(const Signal& signal) { remember(writes_, written_, signal); }
  std::optional<Signal> end_write(uint64_t bytes);
  std::optional<Signal> end_read(uint64_t bytes);
  // After end_read(), and after the reader has waited.
  void note_room(const Signal& signal) { remember(reads_, read_, signal); }

 private:
  // Each with the bytes before a write, or after a read.
  using Signals = std::deque<std::pair<uint64_t, Signal>>;
  static void remember(Signals& signals, uint64_t bytes, const Signal& signal);

  Signals writes_;
  Signals reads_;
  uint64_t written_ = 0;
  uint64_t read_ = 0;
  // A pipe's usual size, until more is seen to fit.
  uint64_t room_ = 65536;
};

}  // namespace lockstep
