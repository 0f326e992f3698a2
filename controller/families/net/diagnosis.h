#pragma once

#include "controller/families/net/round_runner.h"

namespace lockstep {

// Retests the pairs that look slow, and adds slow-host, slow-link and oversubscribed where the
// retests bear that out. Such pairs get the evidence "slow".
void diagnose_pairs(RoundRunner& runner, const std::vector<Round>& rounds, PairFigures& pairs,
                    pb::Measurement& measurement);

}  // namespace lockstep
