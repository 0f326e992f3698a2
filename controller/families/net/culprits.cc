#include "controller/families/net/culprits.h"

#include <map>
#include <optional>

namespace lockstep {
namespace {

constexpr double kSlowShareOfHost = 0.75;

struct SlowTally {
  size_t measured = 0;
  std::vector<HostPair> slow;
  std::set<size_t> slow_peers;
};

std::optional<Culprit> worst_host(const std::set<HostPair>& measured,
                                  const std::set<HostPair>& slow) {
  using Kind = Culprit::Kind;
  std::map<std::pair<Kind, size_t>, SlowTally> tallies;
  for (const HostPair pair : measured) {
    for (const auto& key :
         {std::pair(Kind::kHost, pair.from), std::pair(Kind::kHost, pair.to),
          std::pair(Kind::kHostSending, pair.from), std::pair(Kind::kHostReceiving, pair.to)}) {
      SlowTally& tally = tallies[key];
      ++tally.measured;
      if (!slow.contains(pair)) continue;
      tally.slow.push_back(pair);
      tally.slow_peers.insert(key.second == pair.from ? pair.to : pair.from);
    }
  }
  std::optional<Culprit> worst;
  for (const auto& [key, tally] : tallies) {
    const double share =
        static_cast<double>(tally.slow.size()) / static_cast<double>(tally.measured);
    if (tally.slow_peers.size() < 2 || share <= kSlowShareOfHost) continue;
    if (!worst || tally.slow.size() > worst->pairs.size()) {
      worst = Culprit{key.first, key.second, tally.slow};
    }
  }
  return worst;
}

}  // namespace

std::vector<Culprit> find_culprits(std::set<HostPair> measured, std::set<HostPair> slow) {
  std::vector<Culprit> culprits;
  while (!slow.empty()) {
    const std::optional<Culprit> host = worst_host(measured, slow);
    if (!host) break;
    for (const HostPair pair : host->pairs) {
      measured.erase(pair);
      slow.erase(pair);
    }
    culprits.push_back(*host);
  }
  for (const HostPair pair : slow) culprits.push_back({.pairs = {pair}});
  return culprits;
}

}  // namespace lockstep
