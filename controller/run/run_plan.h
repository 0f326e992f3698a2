#pragma once

#include <functional>
#include <string>
#include "controller/model/options.h"
#include "controller/run/origins.h"
#include "controller/session/watchers.h"
#include "proto/plan.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// The options that run_plan reads: the plan's own, the outputs, and --dry-run.
Options run_options();

// What one front end does differently. The default is Lockstep's own command line.
struct Frontend {
  Origins origins;
  // Files that it has read, which no output may replace.
  std::vector<std::string> inputs;
  // Told of the run as it goes, after the outputs.
  Watchers watchers;
  // The last step of a run, after the checks are judged and before the outputs are written: it may
  // add to the result and change the exit status. It returns the text for standard output, in
  // place of the summary.
  std::function<std::string(pb::Result& result, ExitStatus& status)> conclude;
  // It shows the run, and the result's errors, by itself: nothing else goes to standard error,
  // unless an output cannot be written.
  bool has_own_text = false;
  // The result begins as this: a run_id that was promised, labels, notes.
  pb::Result opening;
  // By default, SIGINT, SIGTERM and SIGHUP are caught for this.
  std::function<bool()> stop_wanted;
};

// The one way from a plan to its result: check it, start the fleet, run under the live view, judge
// the checks, show and save. `flags` are over run_options(), or a part of them; those that belong
// to a plan replace the plan's own.
ExitStatus run_plan(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend = {});

}  // namespace lockstep
