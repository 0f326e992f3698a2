#pragma once

#include "controller/families/net/net_test.h"
#include "controller/model/options.h"

namespace lockstep {

class Session;

// Runs every round of the test, retests slow pairs, and publishes one measurement.
void run_net_step(Session& session, const NetTest& test, const Settings& point);

}  // namespace lockstep
