#pragma once

#include <string>
#include "common/clock.h"
#include "proto/result.pb.h"

namespace lockstep {

// How long the answer is tried for, with no --duration.
inline constexpr Nanos kUsualConfirmation = 10s;

struct LatencyLimit {
  // "p99".
  std::string statistic;
  Nanos most{0};

  double read_from(const pb::Measurement& figure) const;
  bool is_met_by(const pb::Measurement& figure) const {
    return read_from(figure) <= static_cast<double>(most.count());
  }
};

// That many can show a statistic such as "p99".
double fewest_operations_for(const std::string& statistic);

// From "p99:5ms". Throws bad_input.
LatencyLimit parse_latency_limit(std::string_view text);

}  // namespace lockstep
