#include "controller/session/interrupt.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "common/clock.h"
#include "common/error.h"

namespace lockstep {
namespace {

std::atomic<int64_t> interrupted_at_ns = 0;  // NOLINT(*-non-const-global-variables)

// Tools such as timeout(1) signal both the process and its group, which is still one request.
void on_interrupt(int /*signal*/) {
  int64_t first = 0;
  const Instant now = monotonic_now();
  if (interrupted_at_ns.compare_exchange_strong(first, to_ns(now))) return;
  if (now - instant_from_ns(first) > 1s) std::_Exit(static_cast<int>(ExitStatus::kInterrupted));
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
  // Under nohup it stays ignored.
  if (std::signal(SIGHUP, on_interrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

bool interrupted() { return interrupted_at_ns != 0; }

}  // namespace lockstep
