#pragma once

#include "agent/core/loop_clock.h"
#include "agent/core/schedule.h"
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

// For a task that counts its own operations: waits until the one after `done` others is due, which
// is when it `began`. False if the worker was stopped first.
inline bool await_turn(Schedule& schedule, Worker& worker, LoopClock& clock, uint64_t done,
                       Instant& began) {
  if (!schedule.paced()) return true;
  while (schedule.passed() < done) schedule.advance();
  if (schedule.due() == 0ns) return true;
  began = worker.started_at() + schedule.due();
  return wait_until_due(worker, clock, began);
}

}  // namespace lockstep
