#pragma once

#include <functional>
#include <string>
#include "controller/model/options.h"
#include "controller/run/origins.h"
#include "controller/session/watchers.h"
#include "proto/plan.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

class Outputs;
struct Family;
struct FleetSpec;

// The options that run_plan reads: the plan's own, the outputs, and --dry-run.
Options run_options();
// Those that most runs need, with spaces between.
inline constexpr const char* kUsualRunOptions = "hosts hostfile launch check html verbose dry-run";
// Of a command's flags, only those that are among run_options().
Settings run_flags_of(const Settings& flags);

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
  // For a service's run: its hosts, in place of the plan's. It stays out of the user's history.
  const FleetSpec* service_fleet = nullptr;
  // Takes the finished result if an output could not be written, which then fails nothing.
  std::function<void(const pb::Result&)> rescue;
  // Makes the line that tells of an output that could not be written.
  std::function<std::string(std::string_view)> error_line;
};

// The one way from a plan to its result: check it, start the fleet, run under the live view, judge
// the checks, show and save. `flags` are over run_options(), or a part of them; those that belong
// to a plan replace the plan's own.
ExitStatus run_plan(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend = {});

// The first and the last part of that, which are the same for a run on a service.
pb::Result opening_of(const Settings& flags, const Frontend& frontend);
ExitStatus conclude_run(pb::Result& result, ExitStatus status, const Frontend& frontend,
                        Outputs& outputs, const std::function<void()>& finish_series,
                        const Family* only_family = nullptr);
// As far as the result alone tells.
ExitStatus exit_status_of(const pb::Result& result);

}  // namespace lockstep
