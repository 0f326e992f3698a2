#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "controller/model/group.h"
#include "controller/model/options.h"
#include "proto/net.pb.h"

namespace lockstep {

// It fits an MTU of 1,500 with room to spare.
inline constexpr uint64_t kUsualDatagram = 1400;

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

    // Bytes count where they arrive, or where RDMA completes; round trips where they began.
    bool is_counted_by_caller() const {
      return caller != pb::NetJob::TCP_SEND && caller != pb::NetJob::UDP_SEND &&
             callee != pb::NetJob::RDMA_STREAM;
    }
  };

  // "rtt", "bandwidth", "connect", "mtu" or "watch".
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
  pb::ListRdmaPorts rdma_ports;
  bool in_survey = false;
  // Its rounds are so many and so short that they share a phase.
  bool has_timetable = false;

  bool is_bandwidth() const { return name == "bandwidth"; }
  bool is_paced() const { return flows.front().ops_per_s > 0; }
  bool is_watch() const { return name == "watch"; }
  bool is_rdma() const { return protocol == "rdma"; }
  // Whether flows compete for one link by design, so that some may starve.
  bool is_crowded() const {
    return (!flows.back().counted && !is_watch()) ||
           (is_bandwidth() &&
            (pattern == "incast" || pattern == "fanout" || pattern == "all-to-all"));
  }
  // From one block of a paced flow to the next.
  Nanos pace_gap() const {
    return from_seconds(is_paced() ? std::min(1 / flows.front().ops_per_s, 1e5) : 0);
  }
  Unit unit() const {
    if (name == "mtu") return Unit::kBytes;
    return is_bandwidth() ? Unit::kBytesPerSecond : Unit::kNanoseconds;
  }
  Group blank_phase() const {
    return {.test = "net." + name,
            .params = params,
            .unit = unit(),
            .duration = duration,
            .stonewall = false,
            .sums_lanes = true};
  }
};

// Throws bad_input for settings that cannot work.
NetTest make_net_test(const std::string& name, const Settings& point, size_t hosts);

}  // namespace lockstep
