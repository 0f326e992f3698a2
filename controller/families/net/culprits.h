#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "controller/families/net/patterns.h"

namespace lockstep {

// What explains some slow pairs: one host, or else the path of a single pair.
struct Culprit {
  enum class Kind : uint8_t { kHost, kHostSending, kHostReceiving, kLink };

  Kind kind = Kind::kLink;
  // Unless it is a link.
  size_t host = 0;
  std::vector<HostPair> pairs;

  // Which of a host's traffic it is.
  const char* side() const {
    constexpr std::array kSides = {"to and from", "from", "to"};
    return kSides.at(static_cast<size_t>(kind));
  }
};

// Gives each slow pair to one culprit, hosts first. A host is blamed if it is slow with two peers
// or more, and in over three quarters of its pairs that no other culprit explains: of all of them,
// or of those in one direction.
std::vector<Culprit> find_culprits(std::set<HostPair> measured, std::set<HostPair> slow);

}  // namespace lockstep
