#pragma once

#include <set>
#include <vector>

#include "controller/families/net/episodes.h"

namespace lockstep {

// The times at which a pair carried nothing, from what the ends of its flows report.
class Outages {
 public:
  explicit Outages(const RoundRunner& runner) : runner_(runner) {}

  void add(const RoundResult& round);
  // Forgets those of pairs whose silence has another cause.
  void excuse(const std::set<HostPair>& pairs);
  // The same where even the probes may have been dropped for that cause.
  void forget(HostPair pair);
  // Adds path-failed and stalled, and each pair's evidence.
  void report(PairFigures& pairs, pb::Measurement& measurement) const;

  // Those that had any.
  std::set<HostPair> pairs() const;
  const std::vector<Episode>& dead_paths() const { return dead_paths_; }

 private:
  struct PairSilences;

  void judge(HostPair pair, const PairSilences& silences, Nanos round_trip, Instant began_at);

  const RoundRunner& runner_;
  std::set<HostPair> measured_;
  std::vector<Episode> dead_paths_;
  // Probes crossed all the while.
  std::vector<Episode> stuck_flows_;
  // An end was not running.
  std::vector<Episode> pauses_;
};

}  // namespace lockstep
