#pragma once

#include <vector>

#include "controller/model/host.h"
#include "controller/model/options.h"
#include "controller/model/plan.h"

namespace lockstep {

// The disk tests on the files that --file names: a step for each point of the sweep.
Plan make_named_plan(const Settings& settings, const std::vector<HostSpec>& hosts);

}  // namespace lockstep
