#pragma once

#include <cstdint>

#include "agent/engines/engine.h"

namespace lockstep {

// Sends a sequential writer's pages on to the device as it goes, and keeps it from running far
// ahead. Left alone, the kernel would let the device idle until the cache had filled.
class WriteBehind {
 public:
  // After each write, with the file that it went to.
  void follow(const Operation& write, const OpenFile& file);

 private:
  uint64_t step_ = 0;
  // Everything from waited_to_ up to sent_to_ is on its way.
  uint64_t waited_to_ = 0;
  uint64_t sent_to_ = UINT64_MAX;
};

}  // namespace lockstep
