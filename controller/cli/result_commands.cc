#include "controller/cli/result_commands.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/compare/render.h"
#include "controller/report/run_facts.h"
#include "controller/report/summary.h"
#include "controller/report/table.h"
#include "controller/report/verdicts.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_spec.h"
#include "controller/store/history.h"
#include "controller/store/read_result.h"

namespace lockstep {
namespace {

// Each name is a whole test, a family, or a test without its family.
void keep_named_tests(pb::Result& result, const std::string& list) {
  const auto is_named = [](const pb::Measurement& measurement, const std::string& name) {
    return ("." + measurement.test() + ".").find("." + name + ".") != std::string::npos;
  };
  const std::vector<std::string> names = split(lower_case(list), ',');
  for (const std::string& name : names) {
    if (std::ranges::none_of(result.results(), [&](const auto& m) { return is_named(m, name); })) {
      throw bad_input(
          fmt::format("the result has no test '{}'; leave out --tests to see them all", name));
    }
  }
  auto& results = *result.mutable_results();
  const auto unwanted = [&](const pb::Measurement& m) {
    return std::ranges::none_of(names, [&](const std::string& name) { return is_named(m, name); });
  };
  results.erase(std::remove_if(results.begin(), results.end(), unwanted), results.end());
}

ExitStatus run_report(const Settings& settings) {
  const std::string path = find_result(settings.arguments[0]);
  Outputs outputs(settings);
  outputs.refuse_to_replace(path);
  pb::Result result = read_result(path);
  if (settings.has("tests")) keep_named_tests(result, settings.text("tests"));
  if (settings.has("title")) result.set_title(printable(settings.text("title")));
  const std::string summary =
      result.results().empty() ? "The run has no figures.\n" : render_summary(result);
  if (!outputs.takes_stdout()) print_out(summary + render_verdicts(result));
  print_err(render_errors(result));
  const std::vector<std::string> errors = outputs.finish(result);
  if (!errors.empty()) throw failure(join(errors, "; "));
  return ExitStatus::kDone;
}

ExitStatus run_compare(const Settings& settings) {
  const std::array paths = {find_result(settings.arguments[0]), find_result(settings.arguments[1])};
  Outputs outputs(settings);
  for (const std::string& path : paths) outputs.refuse_to_replace(path);
  const pb::Result before = read_result(paths[0]);
  const pb::Result after = read_result(paths[1]);
  std::optional<double> tolerance;
  if (settings.has("fail-below")) tolerance = settings.percent("fail-below") / 100;
  const Comparison comparison = compare_results(before, after, tolerance);

  (outputs.takes_stdout() ? print_err : print_out)(render_comparison(comparison));
  if (settings.has("html")) {
    const std::string subtitle =
        fmt::format("old: {} {} · new: {} {}", settings.arguments[0], before.started(),
                    settings.arguments[1], after.started());
    replace_file(settings.text("html"), render_comparison_html(comparison, subtitle));
  }
  return comparison.failures.empty() ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

std::vector<std::string> history_row(const std::string& path) {
  try {
    const pb::Result result = read_result(path);
    const bool rejected =
        result.status() == "ok" && !std::ranges::all_of(result.checks(), &pb::Verdict::passed);
    return {printable(result.run_id()),
            printable(result.started()),
            rejected ? "check failed" : printable(result.status()),
            std::to_string(result.hosts_size()),
            std::to_string(result.results_size()),
            printable(command_text(result))};
  } catch (const Error& error) {
    return {"", "", "unreadable", "", "", printable(error.what())};
  }
}

ExitStatus run_runs(const Settings& settings) {
  const std::vector<std::string> paths = history_paths();
  if (paths.empty()) {
    print_out("No runs are saved yet.\n");
    return ExitStatus::kDone;
  }
  const size_t shown = std::min<size_t>(paths.size(), settings.number("limit"));
  Table table({"name", "id", "started", "status", "hosts", "figures", "command"}, 7);
  for (size_t back = 0; back < shown; ++back) {
    std::vector<std::string> row = history_row(paths[back]);
    row.insert(row.begin(), back == 0 ? "last" : fmt::format("last~{}", back));
    table.add(row);
  }
  print_out(table.render());
  if (shown < paths.size()) {
    print_out(fmt::format("and {} older; --limit shows more\n", paths.size() - shown));
  }
  return ExitStatus::kDone;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Show a saved result again, or write it in another format",
          .arguments = "RESULT",
          .least_arguments = 1,
          .most_arguments = 1,
          .options = output_options() + Options{title_option(),
                                                {.name = "tests",
                                                 .group = "Output",
                                                 .help = "Only these tests: disk.read,net",
                                                 .placeholder = "LIST"}},
          .examples = {"lockstep report last --html report.html",
                       "lockstep report result.json --csv -"},
          .run = run_report};
}

Command compare_command() {
  return {.name = "compare",
          .summary = "Show what changed between two results",
          .arguments = "OLD NEW",
          .least_arguments = 2,
          .most_arguments = 2,
          .options = {{.name = "fail-below",
                       .kind = Option::Kind::kPercent,
                       .group = "Verdict",
                       .help = "Exit with status 3 if any figure is worse by more than this",
                       .least = 0},
                      {.name = "html",
                       .group = "Output",
                       .help = "The comparison as a page",
                       .placeholder = "FILE"}},
          .examples = {"lockstep compare last~1 last",
                       "lockstep compare old.json new.json --fail-below 10%"},
          .run = run_compare};
}

Command runs_command() {
  return {.name = "runs",
          .summary = "List the saved runs, newest first",
          .options = {{"limit", Option::Kind::kCount, "Output", "How many", "20"}},
          .run = run_runs};
}

}  // namespace lockstep
