#pragma once

#include <compare>
#include <cstddef>
#include <string_view>
#include <vector>

namespace lockstep {

// A sender and a receiver, by their places in the run's list of hosts.
struct HostPair {
  size_t from = 0;
  size_t to = 0;

  auto operator<=>(const HostPair&) const = default;
};

// Pairs that run at once.
using Round = std::vector<HostPair>;

// `pattern` is mesh, all-to-all, ring, incast, fanout or bisect; all but a mesh are one round.
// `both_ways` puts each pair's reverse in its round. The first two pair each host with only
// `sample` others, unless 0.
std::vector<Round> schedule_rounds(std::string_view pattern, const std::vector<size_t>& hosts,
                                   bool both_ways, size_t sample);

// The pairs of all the rounds, in order.
Round all_at_once(const std::vector<Round>& rounds);

}  // namespace lockstep
