#pragma once

#include <set>
#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// How hosts, or pairs of hosts, are judged against each other.
struct Yardstick {
  // Rates, as against times.
  bool higher_is_better = true;
  // The share of its peers' speed that something may lack without being slow.
  double margin = 0.25;

  // The upper quartile of speed, since the median may be a faulty one. There must be some values.
  double reference(const std::vector<double>& values) const;
  // 0.5 for something half as fast as the reference.
  double relative_speed(double value, double reference) const;
  bool is_slow(double value, double reference) const {
    return relative_speed(value, reference) < 1 - margin;
  }
};

// "cpu.governor is powersave, not performance", for each fact in which the host differs from what
// most of its peers have.
std::vector<std::string> inventory_differences(const pb::HostInfo& host,
                                               const std::vector<const pb::HostInfo*>& peers);

// What to look at on a slow host: a few of its differences from the run's other hosts, or else
// `usual_causes`.
std::string advice_on_slow_host(const pb::Result& run, size_t host, const std::set<size_t>& peers,
                                const std::string& usual_causes);

}  // namespace lockstep
