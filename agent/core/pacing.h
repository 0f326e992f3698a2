#pragma once

#include "agent/core/loop_clock.h"
#include "agent/core/worker.h"

namespace lockstep {

// Waits until an operation is due. False if the worker was stopped first.
inline bool wait_until_due(Worker& worker, LoopClock& clock, Instant due) {
  // A sleeper wakes up to this late, which would count as latency, so the rest is spun.
  constexpr Nanos kSpin = 50us;
  if (!worker.sleep_until(due - kSpin)) return false;
  while (clock.now() < due) {
  }
  return true;
}

}  // namespace lockstep
