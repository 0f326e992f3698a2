#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "controller/analysis/findings.h"
#include "controller/families/net/round_runner.h"

namespace lockstep {

// Something that befell one pair for a while.
struct Episode {
  HostPair pair;
  // On the controller's clock.
  Instant round_began_at;
  Instant from;
  Instant to;
  // It lasted as long as the pair was measured.
  bool unending = false;
  // What the kind of episode counts, such as the round trip before it and during it.
  double before = 0;
  double during = 0;
};

// Episodes that began together, and that one host or a few pairs account for.
struct Incident {
  // "traffic to and from a", "a -> b, b -> a".
  std::string subject;
  std::vector<std::string> hosts;
  // The medians of its episodes.
  Episode typical;

  // "from 1.0 s to 3.0 s (2.0 s, beginning at 19:41:03 UTC)".
  std::string when() const;
};

// In order of time. `measured` is every pair that might have had such an episode, and `slack` is
// how far apart the beginnings of one incident can seem.
std::vector<Incident> gather_incidents(const RoundRunner& runner, std::vector<Episode> episodes,
                                       const std::set<HostPair>& measured, Nanos slack);

// Adds a finding for each of the longest incidents, and a note of how many are left.
void report_incidents(std::vector<Incident> incidents, Cause cause,
                      const std::function<Facts(const Episode&)>& facts_of,
                      pb::Measurement& measurement);

}  // namespace lockstep
