#pragma once

#include "controller/model/plan.h"

namespace lockstep {

// Looks at the results from place `first` on, which the step has just published. It runs the step
// again on each host that stands out, and on a sound one beside it, and adds slow-host where that
// bears it out. Network results are left alone, since they retest their own pairs.
void retest_slow_hosts(Session& session, const Step& step, size_t first, double margin);

}  // namespace lockstep
