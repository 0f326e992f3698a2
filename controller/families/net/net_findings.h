#pragma once

#include "controller/families/net/culprits.h"
#include "controller/families/net/round_runner.h"
#include "proto/result.pb.h"

namespace lockstep {

// Totals the evidence of the measurement's pairs, and adds the findings that need no retest.
// `one_machine` says that no real network lies between the hosts.
void weigh_net_evidence(const RoundRunner& runner, bool one_machine, pb::Measurement& measurement);

// What the pairs of the measurement that are struck have in common.
std::vector<SharedPart> parts_shared_by(
    const RoundRunner& runner, const pb::Measurement& measurement,
    const std::function<bool(const pb::PairFigure&)>& is_struck);

}  // namespace lockstep
