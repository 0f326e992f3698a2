#include "controller/trace/thread_clocks.h"

#include <algorithm>
#include <utility>

namespace lockstep {
namespace {

constexpr int64_t kMostCallsOfCredit = 8;
constexpr int64_t kLatestNs = INT64_MAX / 4;
// Forgetting them only repeats an await.
constexpr size_t kMostAwaitedKnown = 1024;

}  // namespace

void ThreadClock::enter(int64_t traced_ns) {
  const int64_t gap_ns = std::max<int64_t>(traced_ns - traced_ns_, 0);
  cost_.note_gap(gap_ns);
  credit_ns_ =
      std::max(credit_ns_ + gap_ns - cost_.between_ns(), -kMostCallsOfCredit * cost_.between_ns());
  if (credit_ns_ > 0)
    clock_ns_ = std::min(clock_ns_ + cost_.own_part_of(std::exchange(credit_ns_, 0)), kLatestNs);
  traced_ns_ = entered_ns_ = traced_ns;
  took_ns_ = 0;
}

void ThreadClock::leave(int64_t took_ns) {
  traced_ns_ = entered_ns_ + took_ns;
  cost_.note_call(took_ns);
  took_ns_ = std::max<int64_t>(took_ns - cost_.within_ns(), 0);
  clock_ns_ = std::min(clock_ns_ + took_ns_, kLatestNs);
}

void ThreadClock::emit(FileCall call) {
  const int64_t at_ns = std::max(clock_ns_ - std::exchange(took_ns_, 0), emitted_ns_);
  call.at_ns = at_ns;
  call.took_ns = clock_ns_ - at_ns;
  sink_.take(number_, call);
  if (call.kind != CallKind::kAwait) ++calls_;
  emitted_ns_ = clock_ns_;
  blocked_ns_ = 0;
}

void ThreadClock::note_blocked() {
  if (blocked_ns_ == 0) blocked_since_ns_ = entered_ns_;
  blocked_ns_ += std::exchange(took_ns_, 0);
}

void ThreadClock::drop_blocked_time() {
  clock_ns_ = std::max(clock_ns_ - std::exchange(blocked_ns_, 0), emitted_ns_);
}

ThreadClock::Signal ThreadClock::signal() {
  took_ns_ = 0;
  if (clock_ns_ > emitted_ns_ || calls_ == 0 || !awaited_.empty()) emit({.kind = CallKind::kMark});
  return {number_, calls_, clock_ns_, traced_ns_};
}

void ThreadClock::await(const Signal& signal) {
  if (signal.thread == number_) return;
  if (awaited_.size() > kMostAwaitedKnown) awaited_.clear();
  uint64_t& known = awaited_[signal.thread];
  if (known >= signal.calls) return;
  known = signal.calls;
  if (signal.traced_ns >= blocked_since_ns_) drop_blocked_time();
  took_ns_ = std::max<int64_t>(signal.clock_ns - clock_ns_, 0);
  clock_ns_ += took_ns_;
  emit({.kind = CallKind::kAwait, .subject = signal.thread, .value = signal.calls});
}

ThreadClock::Signal ThreadClock::exit(bool by_itself) {
  if (!by_itself) clock_ns_ = emitted_ns_;
  took_ns_ = 0;
  emit({.kind = CallKind::kExit});
  return {number_, calls_, clock_ns_, traced_ns_};
}

}  // namespace lockstep
