#pragma once

#include "agent/engines/engine.h"

namespace lockstep {

// Does one operation and waits for it, on an engine that has nothing else in flight.
inline void transfer_one(Engine& engine, Operation operation) {
  Operation* done = nullptr;
  if (engine.submit(operation)) return;
  while (engine.reap({&done, 1}, Instant::max()) == 0) {
  }
}

}  // namespace lockstep
