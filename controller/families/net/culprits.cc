#include "controller/families/net/culprits.h"
#include "common/text.h"

#include <fmt/format.h>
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

std::vector<Culprit> find_culprits(std::set<HostPair> measured, std::set<HostPair> slow,
                                   std::span<const HostSpec> hosts) {
  std::vector<Culprit> culprits;
  while (!slow.empty()) {
    std::optional<Culprit> worst = worst_host(measured, slow);
    const std::optional<Crossing> crossing =
        worst_crossing(hosts, measured, slow, kSlowShareOfHost);
    if (crossing && (!worst || crossing->pairs.size() > worst->pairs.size())) {
      worst = {.kind = Culprit::Kind::kCrossing,
               .pairs = crossing->pairs,
               .where = crossing->where,
               .group = crossing->hosts};
    }
    if (!worst) break;
    for (const HostPair pair : worst->pairs) {
      measured.erase(pair);
      slow.erase(pair);
    }
    culprits.push_back(*worst);
  }
  for (const HostPair pair : slow) culprits.push_back({.pairs = {pair}});
  return culprits;
}

std::vector<SharedPart> shared_parts(std::span<const HostSpec> hosts,
                                     const std::set<HostPair>& measured,
                                     const std::set<HostPair>& struck) {
  const auto part_of = [&](const std::string& subject, const std::set<size_t>& places,
                           const auto& pairs) {
    SharedPart part{.subject = std::move(subject), .pairs = {pairs.begin(), pairs.end()}};
    for (const size_t host : places) part.hosts.push_back(hosts[host].name);
    return part;
  };
  std::vector<SharedPart> parts;
  // What befalls everyone is no one host's fault.
  std::set<HostPair> links = struck.size() == measured.size() ? struck : std::set<HostPair>();
  for (const Culprit& culprit :
       find_culprits(measured, links.empty() ? struck : std::set<HostPair>(), hosts)) {
    if (culprit.kind == Culprit::Kind::kLink) {
      links.insert(culprit.pairs.front());
    } else if (culprit.kind == Culprit::Kind::kCrossing) {
      parts.push_back(part_of("traffic " + culprit.where, culprit.group, culprit.pairs));
    } else {
      parts.push_back(
          part_of(fmt::format("traffic {} {}", culprit.side(), hosts[culprit.host].name),
                  {culprit.host}, culprit.pairs));
    }
  }
  if (links.empty()) return parts;
  std::vector<std::string> names;
  std::set<size_t> ends;
  for (const HostPair pair : links) {
    names.push_back(hosts[pair.from].name + " -> " + hosts[pair.to].name);
    ends.insert({pair.from, pair.to});
  }
  parts.emplace_back(part_of(name_some(names), ends, links)).is_of_links = true;
  return parts;
}

}  // namespace lockstep
