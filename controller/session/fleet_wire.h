#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "controller/session/wire.h"

namespace lockstep {

// The real world's Wire. While the run is busy elsewhere, as in analysis or in writing an output, a
// thread of its own renews the agents' leases.
class FleetWire final : public Wire {
 public:
  // The links must outlive this.
  FleetWire(Links& links, Nanos lease, std::function<bool()> stop_wanted);

  void send(size_t host, const pb::Command& command) override;
  void drop(size_t host) override;
  std::optional<LinkEvent> next(Instant deadline) override;
  Instant now() const override { return monotonic_now(); }
  bool interrupted() const override { return stop_wanted_(); }

 private:
  void renew_leases(const std::stop_token& stop, Nanos every);

  Links& links_;
  std::function<bool()> stop_wanted_;
  std::mutex mutex_;
  // Hosts between their Hello and their End.
  std::set<size_t> leased_;
  Instant listened_at_ = monotonic_now();
  // What arrived while the run was not listening.
  std::deque<LinkEvent> missed_;
  std::jthread keeper_;
};

}  // namespace lockstep
