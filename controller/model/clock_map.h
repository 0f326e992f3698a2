#pragma once

#include <algorithm>

#include "common/clock.h"

namespace lockstep {

// One reading of an agent's clock, which it took somewhere within a round trip.
struct ClockProbe {
  // The middle of the round trip, on the controller's clock.
  Instant at;
  // The agent's clock less the controller's.
  Nanos offset{0};
  // Half of the round trip.
  Nanos error = Nanos::max();

  static ClockProbe from_round_trip(Instant sent, Instant agent_read, Instant received) {
    const Nanos half = (received - sent + Nanos(1)) / 2;
    return {.at = sent + half, .offset = agent_read - (sent + half), .error = half};
  }
};

// Puts an agent's instants on the controller's timeline. The best probes before and after a phase
// fix a line, which takes out steady drift.
struct ClockMap {
  ClockProbe before;
  ClockProbe after;

  Nanos error() const { return std::max(before.error, after.error); }

  Instant to_common(Instant on_agent) const {
    const Instant first = before.at + before.offset;
    const Nanos span = after.at + after.offset - first;
    const double along = span > 0ns ? to_seconds(on_agent - first) / to_seconds(span) : 0;
    const double drift_s = to_seconds(after.offset - before.offset) * std::clamp(along, 0.0, 1.0);
    return on_agent - before.offset - from_seconds(drift_s);
  }
};

}  // namespace lockstep
