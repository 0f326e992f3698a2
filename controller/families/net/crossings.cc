#include "controller/families/net/crossings.h"

#include <fmt/format.h>
#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kLeastCrossingPairs = 4;

struct Grouping {
  // The label's key; empty for groups that the pairs show.
  std::string key;
  // "rack a".
  std::vector<std::string> names;
  std::map<size_t, size_t> group_of;
};

// Where two explain the same pairs, the earlier is said.
enum class Border : uint8_t { kOneToOther, kBetween, kOutOf, kInto, kEitherWay, kAtOrWithin, kAny };
using BorderKey = std::tuple<Border, size_t, size_t>;

struct Crossers {
  size_t measured = 0;
  std::vector<HostPair> slow;
};

std::vector<Grouping> groupings_by_label(std::span<const HostSpec> hosts) {
  std::map<std::string, Grouping> by_key;
  std::map<std::string, size_t> numbers;
  for (size_t host = 0; host < hosts.size(); ++host) {
    for (const auto& [key, value] : hosts[host].labels) {
      Grouping& grouping = by_key.try_emplace(key, Grouping{printable(key)}).first->second;
      const auto [entry, is_new] = numbers.try_emplace(key + " " + value, grouping.names.size());
      if (is_new) grouping.names.push_back(printable(entry->first));
      grouping.group_of[host] = entry->second;
    }
  }
  std::vector<Grouping> groupings;
  for (auto& [key, grouping] : by_key) {
    if (grouping.names.size() > 1) groupings.push_back(std::move(grouping));
  }
  return groupings;
}

// A host that no healthy pair joins to another is in no group: it is a culprit of its own.
Grouping grouping_by_health(std::span<const HostSpec> hosts, const std::set<HostPair>& measured,
                            const std::set<HostPair>& slow) {
  boost::disjoint_sets_with_storage<> joined(hosts.size());
  for (const HostPair pair : measured) {
    if (!slow.contains(pair) && !slow.contains({pair.to, pair.from}))
      joined.union_set(pair.from, pair.to);
  }
  std::map<size_t, std::vector<size_t>> members;
  for (size_t host = 0; host < hosts.size(); ++host) members[joined.find_set(host)].push_back(host);
  Grouping grouping;
  for (const auto& [root, own] : members) {
    if (own.size() < 2) continue;
    std::vector<std::string> names;
    for (const size_t host : own) {
      grouping.group_of[host] = grouping.names.size();
      names.push_back(hosts[host].name);
    }
    grouping.names.push_back("the group of " + name_some(names));
  }
  return grouping;
}

std::vector<BorderKey> borders_crossed(size_t from, size_t to) {
  using enum Border;
  if (from == to) return {{kAtOrWithin, from, from}};
  return {{kOneToOther, from, to},
          {kBetween, std::min(from, to), std::max(from, to)},
          {kOutOf, from, from},
          {kInto, to, to},
          {kEitherWay, from, from},
          {kEitherWay, to, to},
          {kAtOrWithin, from, from},
          {kAtOrWithin, to, to},
          {kAny, 0, 0}};
}

bool all_have_one_host(const std::vector<HostPair>& pairs) {
  return std::ranges::any_of(std::array{pairs[0].from, pairs[0].to}, [&](size_t host) {
    return std::ranges::all_of(pairs,
                               [&](HostPair pair) { return pair.from == host || pair.to == host; });
  });
}

Crossing crossing_of(const Grouping& grouping, const BorderKey& key, std::vector<HostPair> pairs) {
  constexpr std::array kWords = {"from {0} to {1}",
                                 "between {0} and {1}",
                                 "out of {0}",
                                 "into {0}",
                                 "into or out of {0}",
                                 "into, out of or within {0}",
                                 "from one {2} to another"};
  const auto [border, one, other] = key;
  Crossing crossing{.where = fmt::format(fmt::runtime(kWords.at(static_cast<size_t>(border))),
                                         grouping.names[one], grouping.names[other],
                                         grouping.key.empty() ? "group of hosts" : grouping.key),
                    .pairs = std::move(pairs)};
  for (const auto& [host, group] : grouping.group_of) {
    if (border == Border::kAny || group == one || group == other) crossing.hosts.insert(host);
  }
  return crossing;
}

}  // namespace

std::optional<Crossing> worst_crossing(std::span<const HostSpec> hosts,
                                       const std::set<HostPair>& measured,
                                       const std::set<HostPair>& slow, double least_share) {
  if (slow.size() < kLeastCrossingPairs || hosts.empty()) return std::nullopt;
  std::vector<Grouping> groupings = groupings_by_label(hosts);
  groupings.push_back(grouping_by_health(hosts, measured, slow));
  std::optional<Crossing> worst;
  for (const Grouping& grouping : groupings) {
    if (grouping.names.size() < 2 || (worst && grouping.key.empty())) continue;
    std::map<BorderKey, Crossers> borders;
    for (const HostPair pair : measured) {
      if (!grouping.group_of.contains(pair.from) || !grouping.group_of.contains(pair.to)) continue;
      for (const BorderKey& key :
           borders_crossed(grouping.group_of.at(pair.from), grouping.group_of.at(pair.to))) {
        ++borders[key].measured;
        if (slow.contains(pair)) borders[key].slow.push_back(pair);
      }
    }
    // A wider border wins only if most of what it adds is slow.
    double best_score = 0;
    std::optional<Crossing> own;
    for (const auto& [key, crossers] : borders) {
      const auto count = static_cast<double>(crossers.slow.size());
      const double score = count - (least_share * static_cast<double>(crossers.measured));
      if (crossers.slow.size() < kLeastCrossingPairs || score <= best_score ||
          all_have_one_host(crossers.slow))
        continue;
      best_score = score;
      own = crossing_of(grouping, key, crossers.slow);
    }
    if (own && (!worst || own->pairs.size() > worst->pairs.size())) worst = std::move(own);
  }
  return worst;
}

}  // namespace lockstep
