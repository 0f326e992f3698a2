#pragma once

#include <map>

#include "controller/analysis/figure_facts.h"
#include "controller/analysis/measure.h"
#include "controller/families/net/net_test.h"
#include "controller/families/net/patterns.h"
#include "proto/result.pb.h"

namespace lockstep {

inline constexpr const char* kHostLost = "a host of the pair was lost";
inline constexpr const char* kNoTraffic = "it connected, but no test traffic got through";

struct RoundFlow {
  HostPair pair;
  const NetTest::Flow* kind = nullptr;
  uint32_t turn = 0;
  // In a watch: it could not be opened, so the caller probes the data port in its place.
  bool is_unopened = false;
};
// By flow number.
using RoundFlows = std::map<uint32_t, RoundFlow>;
using PairFigures = std::map<HostPair, pb::PairFigure>;

struct FlowReports {
  pb::FlowReport caller;
  pb::FlowReport callee;
};

struct RoundResult {
  GroupRecord record;
  RoundFlows flows;
  // By flow number, and by host.
  std::map<uint32_t, FlowReports> reports;
  std::map<size_t, std::vector<pb::InterfaceTraffic>> traffic;
  // All pairs together.
  pb::Measurement total;
  PairFigures pairs;
};

// Each pair's figure over the round's common window, or over the stretch after a ramp, with its
// evidence.
RoundResult read_round(const Group& phase, GroupRecord record, const RoundFlows& flows,
                       std::optional<Stretch> after_ramp);

// Turns the counts of segments and datagrams into shares.
void add_loss_shares(google::protobuf::Map<std::string, double>& evidence);

}  // namespace lockstep
