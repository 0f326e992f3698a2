#pragma once

#include "controller/families/net/round_runner.h"

namespace lockstep {

// Probes all the pairs at once, and names when and between whom latency or loss changed. It works
// from the intervals as they arrive, so a watch that is interrupted keeps its findings.
pb::Measurement watch_pairs(RoundRunner& runner, const Round& pairs);

}  // namespace lockstep
