#pragma once

#include "controller/analysis/figure_facts.h"
#include "proto/result.pb.h"

namespace lockstep {

inline constexpr double kPageBytes = 4096;

// Whether the observer counted only the disks beneath the target.
inline bool counts_the_targets_disks(const pb::Measurement& measurement) {
  const auto disks = measurement.method().find("observed_disks");
  return disks != measurement.method().end() && disks->second == "the target's";
}

}  // namespace lockstep
