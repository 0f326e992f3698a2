#pragma once

#include <set>

#include "controller/families/net/round_runner.h"

namespace lockstep {

// The largest packet that crosses each pair, with the finding mtu where that is less than the
// sender's interface claims.
pb::Measurement measure_mtu(RoundRunner& runner, const Round& pairs);

// Where pairs connected and then moved next to nothing, or were `silent` for a while, probes for a
// path that drops the test's packets for their size. Adds mtu, and returns the pairs that it
// explains.
std::set<HostPair> find_black_holes(RoundRunner& runner, PairFigures& pairs,
                                    const std::set<HostPair>& silent, pb::Measurement& measurement);

}  // namespace lockstep
