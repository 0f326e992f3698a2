#pragma once

#include <optional>
#include "controller/fleet/links.h"

namespace lockstep {

// All that a run takes from the world: the agents' streams, the clock and the user's interrupt.
// Tests put a simulation in its place.
class Wire {
 public:
  virtual ~Wire() = default;

  virtual void send(size_t host, const pb::Command& command) = 0;
  virtual void drop(size_t host) = 0;
  // Nothing if the deadline comes first.
  virtual std::optional<LinkEvent> next(Instant deadline) = 0;
  virtual Instant now() const = 0;
  virtual bool interrupted() const = 0;
};

}  // namespace lockstep
