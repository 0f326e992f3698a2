#include "agent/core/interval_marks.h"

#include <algorithm>

namespace lockstep {

IntervalMarks::Mark IntervalMarks::SharedMark::load() const { return {index, ops, bytes, max}; }

void IntervalMarks::SharedMark::store(const Mark& mark) {
  index = mark.index;
  ops = mark.ops;
  bytes = mark.bytes;
  max = mark.max;
}

void IntervalMarks::begin(Instant start, Nanos step) {
  start_ = start;
  step_ = step;
  ends_at_ = start + step;
}

void IntervalMarks::turn(Instant now) {
  const Mark ended = open_.load();
  closed_.at(closed_count_ % closed_.size()).store(ended);
  ++closed_count_;
  const int64_t index = (now - start_) / step_;
  open_.store({static_cast<uint64_t>(index), ended.ops, ended.bytes, 0});
  // A reader that sees a later update must also see that the interval has turned.
  std::atomic_thread_fence(std::memory_order_release);
  ends_at_ = start_ + ((index + 1) * step_);
}

std::vector<IntervalMarks::Mark> IntervalMarks::since(uint64_t& seen) const {
  std::vector<Mark> marks;
  while (true) {
    const uint64_t count = closed_count_;
    // Those that were overwritten are passed over. Their work is in the next one's totals.
    seen = std::max(seen, count - std::min<uint64_t>(count, closed_.size() / 4 * 3));
    for (; seen < count; ++seen) marks.push_back(closed_.at(seen % closed_.size()).load());
    const Mark open = open_.load();
    if (closed_count_ != count || open_.index != open.index) continue;
    marks.push_back(open);
    return marks;
  }
}

}  // namespace lockstep
