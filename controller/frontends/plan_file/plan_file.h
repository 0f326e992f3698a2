#pragma once

#include <string>
#include <vector>

#include "controller/fleet/fleet.h"
#include "controller/model/options.h"
#include "controller/model/plan.h"
#include "controller/run/check.h"

namespace lockstep {

// A plan file, wholly validated and ready to run.
struct PlanFile {
  // For hosts and outputs: the file's, under those of the command line.
  Settings settings;
  FleetSpec fleet;
  Plan plan;
  std::vector<Check> checks;
};

// The arguments of `flags` are the plan's path and any TARGETs, and `run_options` is its table.
// Throws bad_input that names the file and the line.
PlanFile read_plan_file(const Settings& flags, const Options& run_options);

}  // namespace lockstep
