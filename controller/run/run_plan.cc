#include "controller/run/run_plan.h"

#include <fmt/format.h>

#include <set>

#include "common/console.h"
#include "controller/analysis/measure.h"
#include "controller/report/live_view.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/report/table.h"
#include "controller/run/fleet_options.h"
#include "controller/run/outputs.h"
#include "controller/session/execute.h"

namespace lockstep {
namespace {

std::string render_dry_run(const Plan& plan, size_t hosts) {
  Table table({"test", "settings", "space"}, 2);
  size_t phases = 0;
  double most_space = 0;
  for (const Step& step : plan) {
    const pb::Measurement shown = blank_measurement({.params = step.params});
    const std::string settings = describe_params(shown, fixed_params({&shown}));
    for (const PlannedTest& test : step.tests) {
      table.add({test.name, settings, step.space_bytes > 0 ? format_bytes(step.space_bytes) : ""});
    }
    phases += step.tests.size() * step.repeats;
    most_space = std::max(most_space, step.space_bytes);
  }
  const std::string space = fmt::format(", needing {} of space at most", format_bytes(most_space));
  return fmt::format("{}\n{} on {}{}. Nothing was run.\n", table.render(), counted(phases, "phase"),
                     counted(hosts, "host"), most_space > 0 ? space : "");
}

// The files that the run reads, or may: a TARGET can be a user's own file.
std::vector<std::string> inputs_of(const FleetSpec& fleet, const Settings& settings) {
  std::vector<std::string> paths = fleet.allowed;
  for (const char* option : {"hostfile", "key"}) {
    if (settings.has(option)) paths.push_back(settings.text(option));
  }
  std::set<std::string> directories;
  for (const HostSpec& host : fleet.hosts) {
    if (!host.directory.empty()) directories.insert(host.directory);
  }
  paths.insert(paths.end(), directories.begin(), directories.end());
  return paths;
}

}  // namespace

Options run_options() {
  return fleet_options() + output_options() +
         Options{{"dry-run", Option::Kind::kFlag, "Output",
                  "List the phases and their space; run nothing"}};
}

ExitStatus run_plan(const Plan& plan, const FleetSpec& fleet, const Settings& settings,
                    const Conclude& conclude) {
  Outputs outputs(settings);
  for (const std::string& input : inputs_of(fleet, settings)) outputs.refuse_to_replace(input);
  const auto print = outputs.takes_stdout() ? print_err : print_out;
  if (settings.flag("dry-run")) {
    print(render_dry_run(plan, fleet.hosts.size()));
    return ExitStatus::kDone;
  }
  pb::Result result;
  for (const std::string& word : settings.command_line) result.add_command(printable(word));
  LiveView view(plan);
  ExitStatus status =
      execute(plan, fleet, read_patience(settings),
              {.on_activity = [&](const Activity& activity) { view.show(activity); },
               .on_result = [&](const pb::Result& so_far) { outputs.save_progress(so_far); }},
              result);
  view.clear();

  print(conclude ? conclude(result, status) : render_summary(result));
  print_err(render_errors(result));
  if (status == ExitStatus::kInterrupted) print_err("lockstep: interrupted\n");
  for (const std::string& error : outputs.finish(result, status)) {
    print_err("lockstep: " + printable(error) + "\n");
    if (status == ExitStatus::kDone) status = ExitStatus::kFailed;
  }
  return status;
}

}  // namespace lockstep
