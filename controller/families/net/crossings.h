#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "controller/families/net/patterns.h"
#include "controller/model/host.h"

namespace lockstep {

// A border between groups of hosts, such as a rack's uplink, and the slow pairs that cross it.
struct Crossing {
  // "from rack a to rack b", "into or out of rack b".
  std::string where;
  // Those of the groups that it names.
  std::set<size_t> hosts;
  std::vector<HostPair> pairs;
};

// The border that the most slow pairs cross, if over `least_share` of all that cross it are slow.
// Groups come from each label of the hosts, or else are the hosts that healthy pairs join.
std::optional<Crossing> worst_crossing(std::span<const HostSpec> hosts,
                                       const std::set<HostPair>& measured,
                                       const std::set<HostPair>& slow, double least_share);

}  // namespace lockstep
