#pragma once

#include <optional>

#include "controller/analysis/steady.h"
#include "controller/families/net/net_test.h"

namespace lockstep {

// The start of a round of streams, which the figure leaves out: the user's warm-up, and on a long
// path the time that TCP takes to find its rate. It is on the same connections as the rest.
class Ramp {
 public:
  Ramp(const NetTest& test, Nanos round_trip);
  Ramp(const Ramp&) = delete;
  Ramp& operator=(const Ramp&) = delete;

  // Whether the path is long enough to need one.
  static bool is_needed(const NetTest& test, Nanos round_trip);
  // Lengthens the phase, which then refers to this, and ends it once enough has been measured.
  void precede(Group& phase);
  // After the phase. Nothing if it had no ramp.
  std::optional<Stretch> measured() const;

 private:
  Nanos longest_;
  std::optional<SteadyRule> rule_;
  double duration_s_ = 0;
  std::optional<double> settled_at_s_;
};

}  // namespace lockstep
