#include "controller/session/fleet_wire.h"

namespace lockstep {
namespace {

// A controller that is stuck for longer must not hold its agents for ever.
constexpr Nanos kLongestAbsence = 1h;

}  // namespace

FleetWire::FleetWire(Links& links, Nanos lease, std::function<bool()> stop_wanted)
    : links_(links),
      stop_wanted_(std::move(stop_wanted)),
      keeper_([this, lease](const std::stop_token& stop) { renew_leases(stop, lease / 6); }) {}

void FleetWire::send(size_t host, const pb::Command& command) {
  const std::scoped_lock lock(mutex_);
  if (command.has_hello()) leased_.insert(host);
  if (command.has_end()) leased_.erase(host);
  links_.send(host, command);
}

void FleetWire::drop(size_t host) {
  const std::scoped_lock lock(mutex_);
  leased_.erase(host);
  links_.drop(host);
}

std::optional<LinkEvent> FleetWire::next(Instant deadline) {
  const std::scoped_lock lock(mutex_);
  std::optional<LinkEvent> event;
  if (missed_.empty()) {
    event = links_.next(deadline);
  } else {
    event = std::move(missed_.front());
    missed_.pop_front();
  }
  listened_at_ = monotonic_now();
  return event;
}

void FleetWire::renew_leases(const std::stop_token& stop, Nanos every) {
  pb::Command heartbeat;
  heartbeat.mutable_ping();
  std::mutex own;
  std::condition_variable_any never_notified;
  std::unique_lock sleeping(own);
  while (!never_notified.wait_for(sleeping, stop, every, [&] { return stop.stop_requested(); })) {
    // Whoever has the lock is listening, and this thread must not delay a clock probe.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) continue;
    const Nanos absence = monotonic_now() - listened_at_;
    if (absence < every || absence > kLongestAbsence) continue;
    for (const size_t host : leased_) links_.send(host, heartbeat);
    // The streams move only while somebody listens.
    for (const Instant end = monotonic_now() + every; monotonic_now() < end;) {
      std::optional<LinkEvent> event = links_.next(monotonic_now() + 10ms);
      if (!event) break;
      const bool is_heartbeat =
          event->report && event->report->has_pong() && event->report->pong().token() == 0;
      if (!is_heartbeat) missed_.push_back(std::move(*event));
    }
  }
}

}  // namespace lockstep
