#pragma once

#include <map>
#include <set>

#include "controller/families/net/culprits.h"
#include "controller/families/net/path_health.h"
#include "controller/families/net/round_runner.h"

namespace lockstep {

using PairHealth = std::map<HostPair, PathHealth>;

// Tells of a watch's troubles as they begin and end, once for all of the pairs that share one.
class WatchEvents {
 public:
  struct Alarm {
    Trouble trouble = Trouble::kNone;
    SharedPart part;
  };

  WatchEvents(const RoundRunner& runner, const PairHealth& pairs)
      : runner_(runner), pairs_(pairs) {}

  // After each reading or burst of that pair.
  void hear_of(HostPair pair, bool of_a_burst);
  // Often.
  void raise_what_is_due();
  // At the end, when no more pairs will be heard of.
  void raise_the_rest() {
    due_at_ = {};
    raise_what_is_due();
  }
  const std::vector<Alarm>& standing() const { return alarms_; }

 private:
  struct Heard {
    Trouble trouble = Trouble::kNone;
    Instant at;
    Instant burst_at;
  };

  void raise_new(Trouble trouble);
  void raise_recoveries();
  void raise_lost_hosts();
  std::string describe(Trouble trouble, const SharedPart& part) const;

  const RoundRunner& runner_;
  const PairHealth& pairs_;
  std::map<HostPair, Heard> heard_;
  Instant latest_at_;
  Instant due_at_ = Instant::max();
  std::vector<Alarm> alarms_;
  std::vector<size_t> live_hosts_ = runner_.session().live_hosts();
};

}  // namespace lockstep
