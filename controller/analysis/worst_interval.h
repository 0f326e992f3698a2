#pragma once

#include <optional>

#include "proto/result.pb.h"

namespace lockstep {

// Of the whole intervals in which all workers were at work.
struct WorstInterval {
  // The lowest: bytes a second for a figure in B/s, and otherwise operations.
  double rate = 0;
  double from_s = 0;
  // The highest p99. Where no operation ended in an interval, the longest one.
  double latency_ns = 0;
};

// Nothing if there are not two such intervals.
std::optional<WorstInterval> worst_interval_of(const pb::Measurement& measurement);

}  // namespace lockstep
