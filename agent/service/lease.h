#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "common/clock.h"

namespace lockstep {

// Calls `on_expiry`, on a thread of its own, if a whole term passes without a renewal.
class Lease {
 public:
  Lease(Nanos term, std::function<void()> on_expiry);

  void renew() { expiry_ = monotonic_now() + term_; }

 private:
  Nanos term_;
  std::atomic<Instant> expiry_;
  std::jthread watchdog_;
};

}  // namespace lockstep
