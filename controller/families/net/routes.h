#pragma once

#include "controller/families/net/round_runner.h"

namespace lockstep {

// Where pairs have several routes, probes some of them from many source ports, and adds a finding
// if only some ports lose packets. One flow takes one route, so its figure would hide the rest.
void find_lossy_routes(RoundRunner& runner, pb::Measurement& measurement);

}  // namespace lockstep
