#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "controller/families/net/crossings.h"
#include "controller/families/net/patterns.h"

namespace lockstep {

// What explains some slow pairs: one host, a border between groups of hosts, or else the path of a
// single pair.
struct Culprit {
  enum class Kind : uint8_t { kHost, kHostSending, kHostReceiving, kLink, kCrossing };

  Kind kind = Kind::kLink;
  // Unless it is a link or a crossing.
  size_t host = 0;
  std::vector<HostPair> pairs;
  // As in Crossing.
  std::string where;
  std::set<size_t> group;

  // Which of a host's traffic it is.
  const char* side() const {
    constexpr std::array kSides = {"to and from", "from", "to"};
    return kSides.at(static_cast<size_t>(kind));
  }
};

// Gives each slow pair to one culprit, beginning with the one that explains the most. A host is
// blamed if it is slow with two peers or more, and in over three quarters of its pairs that no
// other culprit explains: of all of them, or of those in one direction. Crossings need `hosts`.
std::vector<Culprit> find_culprits(std::set<HostPair> measured, std::set<HostPair> slow,
                                   std::span<const HostSpec> hosts = {});

// A culprit in words. All of the single links make one.
struct SharedPart {
  // "traffic to and from a", "traffic into rack b", "a -> b, b -> a".
  std::string subject;
  std::vector<std::string> hosts;
  std::set<HostPair> pairs;
  bool is_of_links = false;
};
std::vector<SharedPart> shared_parts(std::span<const HostSpec> hosts,
                                     const std::set<HostPair>& measured,
                                     const std::set<HostPair>& struck);

}  // namespace lockstep
