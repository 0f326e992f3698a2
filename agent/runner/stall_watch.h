#pragma once

#include <atomic>
#include <cstdint>

#include "agent/core/run_context.h"
#include "agent/core/shared_headway.h"
#include "common/clock.h"

namespace lockstep {

// Tells a stall from slow work: an old operation is no stall while the work is seen to make
// headway, or while the storage is and the work could still be waiting for it.
class StallWatch {
 public:
  explicit StallWatch(RunContext& context) : context_(context) {}

  // How long the work has been stalled, given its last sign of life.
  Nanos observe(Instant alive_at, Instant now) {
    // The counters are left unread while all is well, since reading them costs the test CPU.
    if (alive_at > now - kGrace) return Nanos(0);
    const uint64_t headway = context_.headway();
    const bool excused = context_.state<SharedHeadway>().excuses(alive_at, now);
    if (excused || (alive_at == quiet_since_ && headway != headway_)) headway_at_ = now;
    quiet_since_ = alive_at;
    headway_ = headway;
    const Nanos stalled = now - std::max(alive_at, headway_at_);
    longest_ = std::max(longest_.load(), stalled);
    return stalled;
  }

  // The longest since this was last called. For any thread.
  Nanos take_longest() { return longest_.exchange(Nanos(0)); }

 private:
  static constexpr Nanos kGrace = 200ms;

  RunContext& context_;
  Instant quiet_since_;
  Instant headway_at_;
  uint64_t headway_ = 0;
  std::atomic<Nanos> longest_{};
};

}  // namespace lockstep
