#pragma once

#include <set>

#include "controller/families/net/round_runner.h"

namespace lockstep {

// Retests the pairs that look slow, and adds slow-host, slow-link and oversubscribed where the
// retests bear that out. Such pairs get the evidence "slow". Those that are `explained` are left
// out.
void diagnose_pairs(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
                    const std::set<HostPair>& explained, pb::Measurement& measurement);

}  // namespace lockstep
