#include "controller/trace/traced_channel.h"

#include <algorithm>

namespace lockstep {

void TracedChannel::remember(Signals& signals, uint64_t bytes, const Signal& signal) {
  // The other end may be outside the program, and never catch up.
  constexpr size_t kMostRemembered = 4096;
  if (signals.size() == kMostRemembered) signals.pop_front();
  signals.emplace_back(bytes, signal);
}

std::optional<TracedChannel::Signal> TracedChannel::end_write(uint64_t bytes) {
  written_ += bytes;
  // A read that has not yet been printed may have made the room.
  if (written_ > read_ + (2 * room_) + bytes) room_ = written_ - read_;
  if (written_ <= room_ || reads_.empty()) return std::nullopt;
  while (reads_.size() > 1 && reads_.front().first < written_ - room_) reads_.pop_front();
  return reads_.front().second;
}

std::optional<TracedChannel::Signal> TracedChannel::end_read(uint64_t bytes) {
  read_ += bytes;
  while (writes_.size() > 1 && writes_[1].first < read_) writes_.pop_front();
  return writes_.empty() ? std::nullopt : std::optional(writes_.front().second);
}

}  // namespace lockstep
