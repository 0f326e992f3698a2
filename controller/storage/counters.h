#pragma once

#include <optional>
#include <string>

#include "proto/result.pb.h"

namespace lockstep {

inline constexpr double kPageBytes = 4096;

// A counter of a measurement or of one of its hosts; nothing where it was not kept.
template <typename Figure>
std::optional<double> counter_of(const Figure& figure, const std::string& name) {
  const auto found = figure.evidence().find(name);
  return found == figure.evidence().end() ? std::nullopt : std::optional(found->second);
}

}  // namespace lockstep
