#pragma once

#include <algorithm>
#include <cstdint>

#include "common/clock.h"

namespace lockstep {

// The monotonic clock for one thread's timed loop, at a third of the cost.
//
// Where the kernel itself keeps time by the CPU's time-stamp counter, this reads the counter and
// asks the kernel only every 100 µs, so it cannot drift. It learns the counter's rate as it goes,
// and gives the kernel's readings until it has, and on every other machine.
class LoopClock {
 public:
  LoopClock();

  // Never less than the reading before. Take both ends of a latency from the same LoopClock.
  Instant now() {
    if (trusted_ticks_ > 0) [[likely]] {
      const uint64_t elapsed = read_ticks() - anchor_.ticks;
      if (elapsed < trusted_ticks_) [[likely]] {
        return advance(anchor_.at + Nanos((elapsed * ns_per_tick_) >> kFractionBits));
      }
    }
    return advance(ask_kernel());
  }

  // "tsc" or "kernel", for a result's method.
  const char* source() const { return has_counter_ ? "tsc" : "kernel"; }

 private:
  struct Reading {
    Instant at;
    uint64_t ticks = 0;
  };
  static constexpr unsigned kFractionBits = 32;

  static uint64_t read_ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }
  Instant advance(Instant to) { return latest_ = std::max(latest_, to); }
  Instant ask_kernel();
  void learn_rate(const Reading& reading);

  Reading anchor_;
  // How far past the anchor the counter may be used: 0 for not at all.
  uint64_t trusted_ticks_ = 0;
  uint64_t ns_per_tick_ = 0;
  Instant latest_;

  bool has_counter_;
  Reading rate_since_;
  double rate_ = 0;
  bool rate_is_steady_ = false;
};

}  // namespace lockstep
