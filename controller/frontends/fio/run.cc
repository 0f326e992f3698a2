#include "controller/frontends/fio/run.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/frontends/fio/demands.h"
#include "controller/frontends/fio/fio_words.h"
#include "controller/frontends/fio/logs.h"
#include "controller/frontends/fio/report.h"
#include "controller/frontends/fio/translate.h"
#include "controller/model/run_status.h"
#include "controller/report/summary.h"
#include "controller/run/expand_plan.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_spec.h"
#include "controller/run/run_plan.h"

namespace lockstep::fio {
namespace {

// Only a person gets the live view and the remarks on standard error. Some programs take anything
// there for a failure.
bool is_watched() { return ::isatty(STDERR_FILENO) == 1; }

// The disk tests' own options that fio has no word for. Each goes to every job.
Options options_for_every_test() {
  static const std::set<std::string> kNames = {"mixed-targets", "observe",       "observe-dir",
                                               "drop-caches",   "latency-limit", "until-steady",
                                               "beyond-cache",  "max-size"};
  Options options;
  std::ranges::copy_if(family_named("disk").options, std::back_inserter(options),
                       [](const Option& option) { return kNames.contains(option.name); });
  return options;
}

Settings read_native_flags(const Invocation& call, const Options& options, pb::PlanSpec& plan) {
  Settings flags(options);
  for (const auto& [name, value] : call.native) {
    if (flags.defines(name)) {
      flags.add(name, value);
      continue;
    }
    for (pb::TestSpec& test : *plan.mutable_tests()) {
      auto& own = *test.mutable_options();
      own[name] = value;
      // These two decide how long a job runs, in place of fio's one pass.
      const bool sets_time = name == "latency-limit" || name == "until-steady";
      if (sets_time && own.contains("loops") && own.at("loops") == "1") own.erase("loops");
    }
  }
  if (call.clients.empty()) return flags;
  if (flags.given("hosts") || flags.given("hostfile") || flags.given("local")) {
    throw bad_input("--client names the hosts; drop --hosts, --hostfile and --local");
  }
  flags.set("hosts", join(call.clients, ","));
  return flags;
}

// A slip in --output or in a log's name must not cost a job file, a test file or another report.
void check_written_paths(const Invocation& call, const JobList& list, const pb::PlanSpec& plan) {
  std::set<std::string> others = list.files;
  others.merge(named_files_of(plan));
  for (const auto& [name, value] : call.native) others.insert(value);
  const auto refuse_clash = [&](const std::string& path, std::string_view writer) {
    if (std::ranges::none_of(others, [&](const auto& other) { return are_one_file(path, other); }))
      return;
    throw bad_input(
        fmt::format("{} is named for two purposes; give {} a file of its own", path, writer));
  };
  if (!call.output.empty()) {
    check_replaceable(call.output);
    refuse_clash(call.output, "--output");
    others.insert(call.output);
  }
  std::error_code absent;
  for (const std::string& path : checked_log_paths(list)) {
    // Thousands of logs may be new, and only one that is there can be another's file.
    if (path == call.output || std::filesystem::exists(path, absent)) refuse_clash(path, "the log");
  }
}

// Makes an error of each job's first clone that fell short of its demands.
void judge_demands(const RunStats& run_stats, pb::Result& result, ExitStatus& status) {
  std::set<const Job*> failed;
  for (const JobStats& clone : run_stats.clones) {
    const auto unmet = unmet_demand(clone);
    if (!unmet || !failed.insert(clone.job).second) continue;
    pb::RunError& error = *result.add_errors();
    error.set_host(clone.host);
    error.set_message(clone.job->test_name + ": " + unmet->message);
    if (status != ExitStatus::kDone) continue;
    status = ExitStatus::kFailed;
    set_status(result, RunStatus::kFailed);
  }
}

// Returns what goes to standard output.
std::string conclude(const Invocation& call, const JobList& list, pb::Result& result,
                     ExitStatus& status) {
  put_in_fio_words(result);
  for (const std::string& note : job_notes(list)) result.add_notes(note);
  const Report report{list, result, gather_stats(list, result, has_clients(call)),
                      call.shows_idleness};
  judge_demands(report.run_stats, result, status);
  const bool has_figures = status == ExitStatus::kDone || !report.run_stats.clones.empty();
  std::string text = has_figures ? render_report(report, call) : "";
  std::string errors = is_watched() ? "" : render_errors(result);
  if (status == ExitStatus::kInterrupted && !is_watched()) errors += "lockstep: interrupted\n";
  std::map<std::string, std::string> files = render_logs(report);
  if (has_figures && !call.output.empty()) files[call.output] = text;
  bool saved = !call.output.empty();
  for (const auto& [path, content] : files) {
    try {
      replace_file(path, content);
    } catch (const Error& error) {
      errors += "lockstep: " + printable(error.what()) + "\n";
      if (status == ExitStatus::kDone) status = ExitStatus::kFailed;
      if (path == call.output) saved = false;
    }
  }
  if (saved) text.clear();
  if (!is_watched()) {
    print_err(errors);
    return text;
  }
  const bool stdout_is_taken = std::ranges::count(call.native, "-", &NativeFlag::second) > 0;
  (stdout_is_taken ? print_err : print_out)(text);
  // A person who has the normal text before them has just read the findings.
  const bool were_shown = !text.empty() && call.formats.contains(Format::kNormal) &&
                          (stdout_is_taken || ::isatty(STDOUT_FILENO) == 1);
  print_err(remarks_text(result, !were_shown) + errors);
  return "";
}

ExitStatus run_jobs(const Invocation& call, const Options& options,
                    const std::vector<std::string>& command) {
  const JobList list = list_jobs(call);
  pb::PlanSpec plan = translate(list, call);
  Settings flags = read_native_flags(call, options, plan);
  flags.command_line = command;

  Frontend frontend{.has_own_text = !is_watched()};
  for (size_t i = 0; i < list.jobs.size(); ++i) {
    frontend.origins.set(fmt::format("test/{}", i), list.jobs[i].origin + ": ");
  }
  if (call.parse_only || call.show_command) {
    // The hosts are left out, so that nothing is needed to reach them.
    for (pb::TestSpec& test : *plan.mutable_tests()) test.clear_on();
    expand_plan(plan, frontend.origins);
    if (call.show_command) print_out(as_command(list));
    return ExitStatus::kDone;
  }
  if (!call.output.empty() && flags.flag("detach")) {
    throw bad_input("--detach does not wait to write --output; drop one of them");
  }
  check_written_paths(call, list, plan);
  frontend.inputs.assign(list.files.begin(), list.files.end());
  frontend.conclude = [&](pb::Result& result, ExitStatus& status) {
    return conclude(call, list, result, status);
  };
  return run_plan(std::move(plan), flags, frontend);
}

}  // namespace

ExitStatus run(const std::vector<std::string>& words, const std::vector<std::string>& command) {
  const Options options = run_options();
  const Invocation call = read_command_line(words, options + options_for_every_test());
  if (call.answer) {
    print_out(*call.answer);
    return ExitStatus::kDone;
  }
  try {
    return run_jobs(call, options, command);
  } catch (const Error& error) {
    throw Error(error.status(), in_fio_words(error.what()), error.error_number());
  }
}

}  // namespace lockstep::fio
