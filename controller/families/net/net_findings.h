#pragma once

#include "controller/families/net/net_test.h"
#include "proto/result.pb.h"

namespace lockstep {

// Totals the evidence of the measurement's pairs, and adds the findings that need no retest.
// `one_machine` says that no real network lies between the hosts.
void weigh_net_evidence(const NetTest& test, bool one_machine, pb::Measurement& measurement);

}  // namespace lockstep
