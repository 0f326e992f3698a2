#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/model/group.h"
#include "proto/net.pb.h"

namespace lockstep {

// One network test at one point of a sweep, checked and with its defaults filled in.
struct NetTest {
  // One of the flows that each pair runs.
  struct Flow {
    pb::NetJob::Role caller;
    // Absent where the peer's kernel or data port does the answering.
    std::optional<pb::NetJob::Role> callee;
    uint64_t block = 0;
    double ops_per_s = 0;
    // False for background load.
    bool counted = true;
  };

  // "rtt", "bandwidth" or "connect".
  std::string name;
  std::string protocol;
  std::string pattern;
  Params params;
  std::vector<Flow> flows;
  size_t clients = 0;
  size_t sample = 0;
  bool both_ways = false;
  // Of each round.
  Nanos duration{0};
  Nanos warmup{0};
  // How far below its peers a pair's speed must be to count as slow, from 0 to 1.
  double margin = 0;
  // The parts that are the same for every host.
  pb::OpenDataPort port;
  pb::NetJob job;

  bool is_bandwidth() const { return name == "bandwidth"; }
  bool is_paced() const { return flows.front().ops_per_s > 0; }
  Unit unit() const { return is_bandwidth() ? Unit::kBytesPerSecond : Unit::kNanoseconds; }
  Group blank_phase() const {
    return {.test = "net." + name,
            .params = params,
            .unit = unit(),
            .duration = duration,
            .stonewall = false,
            .sums_lanes = true};
  }
};

}  // namespace lockstep
