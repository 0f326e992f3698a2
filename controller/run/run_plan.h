#pragma once

#include <functional>
#include <string>

#include "controller/fleet/fleet.h"
#include "controller/model/options.h"
#include "controller/model/plan.h"
#include "proto/result.pb.h"

namespace lockstep {

// The options that run_plan reads: hosts, outputs and --dry-run.
Options run_options();

// The last step of a run: it may add to the result and change the exit status, and it returns the
// text for standard output.
using Conclude = std::function<std::string(pb::Result& result, ExitStatus& status)>;

// The way that every front end takes: runs the plan under the live view, then prints the
// conclusion (by default the summary) and the errors, and writes the outputs.
ExitStatus run_plan(const Plan& plan, const FleetSpec& fleet, const Settings& settings,
                    const Conclude& conclude = {});

}  // namespace lockstep
