#include "controller/families/net/culprits.h"

#include <map>
#include <optional>

namespace lockstep {
namespace {

constexpr double kSlowShareOfHost = 0.75;

struct SlowPairs {
  size_t measured = 0;
  std::vector<HostPair> slow;
  std::set<size_t> slow_peers;
};

std::optional<Culprit> worst_host(const std::set<HostPair>& measured,
                                  const std::set<HostPair>& slow) {
  using Kind = Culprit::Kind;
  std::map<std::pair<Kind, size_t>, SlowPairs> suspects;
  for (const HostPair pair : measured) {
    for (const auto& key :
         {std::pair(Kind::kHost, pair.from), std::pair(Kind::kHost, pair.to),
          std::pair(Kind::kHostSending, pair.from), std::pair(Kind::kHostReceiving, pair.to)}) {
      SlowPairs& suspect = suspects[key];
      ++suspect.measured;
      if (!slow.contains(pair)) continue;
      suspect.slow.push_back(pair);
      suspect.slow_peers.insert(key.second == pair.from ? pair.to : pair.from);
    }
  }
  std::optional<Culprit> worst;
  for (const auto& [key, suspect] : suspects) {
    const double share =
        static_cast<double>(suspect.slow.size()) / static_cast<double>(suspect.measured);
    if (suspect.slow_peers.size() < 2 || share <= kSlowShareOfHost) continue;
    if (!worst || suspect.slow.size() > worst->pairs.size()) {
      worst = Culprit{key.first, key.second, suspect.slow};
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
