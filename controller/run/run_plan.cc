#include "controller/run/run_plan.h"

#include <algorithm>
#include <set>
#include "common/console.h"
#include "common/files.h"
#include "controller/events/run_event.h"
#include "controller/model/run_status.h"
#include "controller/remote/client.h"
#include "controller/report/answers.h"
#include "controller/report/integrity_text.h"
#include "controller/report/live_view.h"
#include "controller/report/summary.h"
#include "controller/report/verdicts.h"
#include "controller/run/dry_run.h"
#include "controller/run/expand_plan.h"
#include "controller/run/live_outputs.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_reading.h"
#include "controller/run/plan_spec.h"
#include "controller/run/plan_text.h"
#include "controller/run/remote_run.h"
#include "controller/session/execute.h"
#include "controller/session/interrupt.h"
#include "controller/store/labels.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

// The files that the run reads, or may: a TARGET can be a user's own file.
std::set<std::string> inputs_of(const ExpandedPlan& plan, const Frontend& frontend) {
  std::set<std::string> paths(plan.fleet.allowed.begin(), plan.fleet.allowed.end());
  paths.insert(frontend.inputs.begin(), frontend.inputs.end());
  for (const auto& [option, value] : plan.spec.options()) {
    if (option == "hostfile" || option == "key" || option == "pod-patch") paths.insert(value);
  }
  paths.merge(named_files_of(plan.spec));
  for (const HostSpec& host : plan.fleet.hosts) {
    if (!host.directory.empty()) paths.insert(host.directory);
  }
  return paths;
}

void carry_plan(const ExpandedPlan& plan, pb::Result& result) {
  const auto& options = plan.spec.options();
  if (options.contains("title")) result.set_title(printable(options.at("title")));
  if (options.contains("note")) result.add_notes(printable(options.at("note")));
  if (is_all_text(plan.spec)) {
    *result.mutable_plan() = plan.spec;
  } else {
    result.add_notes("A path is not UTF-8, so this result cannot carry its plan.");
  }
}

ExitStatus execute_in_view(const ExpandedPlan& plan, const Watchers& saving,
                           const Frontend& frontend, pb::Result& result) {
  const Plan outline = outline_of(plan.agenda);
  LiveView view(outline);
  Watchers showing;
  if (!frontend.has_own_text) {
    showing.on_activity = [&](const Activity& activity) { view.show(activity); };
    showing.on_news = [&](const std::string& text) {
      view.clear();
      print_err(printable(text) + "\n");
    };
    showing.on_event = [&](const RunEvent& event) {
      view.clear();
      print_err(event_line(make_event(event.kind, event.text)));
    };
  }
  if (!frontend.stop_wanted) catch_interrupts();
  return execute(plan.agenda, plan.fleet, plan.timing, saving + showing + frontend.watchers,
                 frontend.stop_wanted ? frontend.stop_wanted : interrupted, result);
}

std::string summary_of(const pb::Result& result, const Family* only_family) {
  if (only_family == nullptr && result.plan().tests_size() == 1) {
    only_family = &family_named(result.plan().tests(0).family());
  }
  const bool has_own = only_family != nullptr && only_family->summarise != nullptr;
  return has_own ? only_family->summarise(result) : render_summary(result);
}

}  // namespace

Options run_options() {
  return plan_options() + output_options() + event_options("Output") +
         Options{
             Option::text(
                 "check", "RULE",
                 "Fail unless this holds: 'disk.read:at-least=1GB/s'; give it once for each")
                 .repeated()
                 .in("Output"),
             Option::text("series", "FILE",
                          "Rate and latency for each interval, as CSV, while the run goes on")
                 .in("Output"),
             Option::text("save-plan", "FILE",
                          "A plan file that 'lockstep run' runs to the same effect")
                 .in("Output"),
             Option::flag("dry-run", "List the phases and their space; run nothing").in("Output"),
             label_option("Output", "Mark the run, to find it by; give it once for each label"),
             server_option(),
             Option::flag("detach", "Print the run's id, and do not wait for it").in("Service")};
}

Settings run_flags_of(const Settings& flags) {
  static const Options kRunOptions = run_options();
  Settings own(kRunOptions);
  own.arguments = flags.arguments;
  own.command_line = flags.command_line;
  for (const Option& option : kRunOptions) {
    if (flags.given(option.name)) own.set(option.name, flags.typed(option.name));
  }
  return own;
}

ExitStatus run_plan(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend) {
  take_plan_flags(flags, spec);
  if (flags.given("server")) return run_on_server(std::move(spec), flags, frontend);
  if (flags.given("detach")) throw bad_input("--detach is for a service; add --server");
  pb::Result result = opening_of(flags, frontend);
  ExpandedPlan plan = expand_plan(std::move(spec), frontend.origins, frontend.service_fleet);
  Outputs outputs(flags);
  if (frontend.service_fleet != nullptr) outputs.keep_out_of_history();
  for (const std::string& input : inputs_of(plan, frontend)) outputs.refuse_to_replace(input);
  const auto print = outputs.takes_stdout() ? print_err : print_out;
  if (!frontend.has_own_text) print_err(render_reading(plan, flags));
  if (flags.given("save-plan"))
    replace_file(flags.text("save-plan"), render_plan_file(plan.spec, flags.text("save-plan")));
  if (flags.given("dry-run") && flags.flag("dry-run")) {
    print(render_dry_run(plan));
    return ExitStatus::kDone;
  }

  carry_plan(plan, result);
  LiveOutputs live(flags);
  const Watchers saving{
      .on_event =
          [&](const RunEvent& event) {
            outputs.announce(make_event(event.kind, event.text, result.run_id(), event.hosts));
          },
      .on_result = [&](const pb::Result& so_far) { outputs.save_progress(so_far); }};
  ExitStatus status = execute_in_view(plan, saving + live.watchers(), frontend, result);
  judge_all(plan.checks, result);
  if (status == ExitStatus::kDone && result.has_verdict() && result.verdict() != "pass")
    status = ExitStatus::kCheckFailed;
  if (plan.spec.options().contains("answer") && !result.results().empty()) {
    result.set_answer(answer_of(lower_case(trim(plan.spec.options().at("answer"))), result));
  } else if (std::string answer = integrity_answer(result); !answer.empty()) {
    result.set_answer(std::move(answer));
  }
  if (status != ExitStatus::kInterrupted && has_violations(result))
    status = ExitStatus::kCheckFailed;
  return conclude_run(
      result, status, frontend, outputs, [&] { live.finish(!result.results().empty()); },
      plan.only_family);
}

pb::Result opening_of(const Settings& flags, const Frontend& frontend) {
  pb::Result result = frontend.opening;
  for (const std::string& word : flags.command_line) result.add_command(printable(word));
  if (flags.given("label")) {
    for (const auto& [name, value] : parse_labels(flags.text("label"))) {
      (*result.mutable_labels())[name] = value;
    }
  }
  return result;
}

ExitStatus exit_status_of(const pb::Result& result) {
  if (has_status(result, RunStatus::kInterrupted)) return ExitStatus::kInterrupted;
  if (has_violations(result)) return ExitStatus::kCheckFailed;
  if (!has_status(result, RunStatus::kOk)) return ExitStatus::kFailed;
  const bool passed = std::ranges::all_of(result.checks(), &pb::Verdict::passed);
  return passed ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

ExitStatus conclude_run(pb::Result& result, ExitStatus status, const Frontend& frontend,
                        Outputs& outputs, const std::function<void()>& finish_series,
                        const Family* only_family) {
  const auto print = outputs.takes_stdout() ? print_err : print_out;
  const std::string evidence = outputs.is_verbose() ? render_evidence(result) : "";
  if (frontend.conclude) {
    print(frontend.conclude(result, status));
    print_err(evidence + render_verdicts(result));
  } else {
    print(summary_of(result, only_family) + evidence + render_verdicts(result));
  }
  if (!frontend.has_own_text) {
    print_err(render_errors(result));
    if (status == ExitStatus::kInterrupted) print_err("lockstep: interrupted\n");
  }
  std::vector<std::string> errors = outputs.finish(result, status);
  if (!errors.empty() && frontend.rescue) {
    frontend.rescue(result);
    errors.clear();
  }
  try {
    finish_series();
  } catch (const Error& error) {
    errors.emplace_back(error.what());
  }
  for (const std::string& error : errors) {
    const std::string line = "lockstep: " + printable(error);
    print_err(frontend.error_line ? frontend.error_line(line) : line + "\n");
  }
  return status == ExitStatus::kDone && !errors.empty() ? ExitStatus::kFailed : status;
}

}  // namespace lockstep
