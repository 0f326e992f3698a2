#include "agent/service/lease.h"

#include <condition_variable>
#include <mutex>

namespace lockstep {

Lease::Lease(Nanos term, std::function<void()> on_expiry)
    : term_(term),
      expiry_(monotonic_now() + term),
      watchdog_([this, expire = std::move(on_expiry)](const std::stop_token& released) {
        std::mutex mutex;
        std::condition_variable_any never_notified;
        std::unique_lock lock(mutex);
        while (monotonic_now() < expiry_.load()) {
          never_notified.wait_until(lock, released, expiry_.load(), [] { return false; });
          if (released.stop_requested()) return;
        }
        expire();
      }) {}

}  // namespace lockstep
