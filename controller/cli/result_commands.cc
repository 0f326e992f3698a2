#include "controller/cli/result_commands.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/files.h"
#include "common/repeated_field.h"
#include "common/text.h"
#include "controller/cli/archives.h"
#include "controller/compare/render.h"
#include "controller/remote/client.h"
#include "controller/report/summary.h"
#include "controller/report/verdicts.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_spec.h"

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
  const auto unwanted = [&](const pb::Measurement& m) {
    return std::ranges::none_of(names, [&](const std::string& name) { return is_named(m, name); });
  };
  erase_where(*result.mutable_results(), unwanted);
}

ExitStatus run_report(const Settings& settings) {
  Outputs outputs(settings);
  auto [result, path, is_kept_run] = read_named_result(settings, settings.arguments[0]);
  outputs.refuse_to_replace(path);
  if (settings.has("tests")) keep_named_tests(result, settings.text("tests"));
  if (settings.has("title")) result.set_title(printable(settings.text("title")));
  const std::string summary =
      result.results().empty() ? "The run has no figures.\n" : render_summary(result);
  if (!outputs.takes_stdout())
    print_out(summary + (outputs.is_verbose() ? render_evidence(result) : "") +
              render_verdicts(result));
  print_err(render_errors(result));
  const std::vector<std::string> errors = outputs.finish(result);
  if (!errors.empty()) throw failure(join(errors, "; "));
  return ExitStatus::kDone;
}

ExitStatus run_compare(const Settings& settings) {
  if (settings.flag("strict") && !settings.has("fail-below")) {
    throw bad_input("--strict is for --fail-below; add it");
  }
  Outputs outputs(settings);
  const NamedResult old = read_named_result(settings, settings.arguments[0]);
  const NamedResult fresh = read_named_result(settings, settings.arguments[1]);
  for (const std::string& path : {old.path, fresh.path}) outputs.refuse_to_replace(path);
  const pb::Result& before = old.result;
  const pb::Result& after = fresh.result;
  std::optional<double> tolerance;
  if (settings.has("fail-below")) tolerance = settings.percent("fail-below") / 100;
  // Two files compare the same on any machine.
  const pb::FigureHistories past =
      old.is_kept_run ? runs_leading_to(before, *open_archive(settings)) : pb::FigureHistories();
  const Comparison comparison = compare_results(before, after, tolerance, past);

  (outputs.takes_stdout() ? print_err : print_out)(render_comparison(comparison));
  if (settings.has("html")) {
    const std::string subtitle =
        fmt::format("old: {} {} · new: {} {}", settings.arguments[0], before.started(),
                    settings.arguments[1], after.started());
    replace_file(settings.text("html"), render_comparison_html(comparison, subtitle));
  }
  const auto least_to_fail =
      settings.flag("strict") ? Comparison::Verdict::kCannotTell : Comparison::Verdict::kFail;
  return comparison.verdict() >= least_to_fail ? ExitStatus::kCheckFailed : ExitStatus::kDone;
}

}  // namespace

Command report_command() {
  return {
      .name = "report",
      .summary = "Show a saved result again, or write it in another format",
      .arguments = "RESULT",
      .least_arguments = 1,
      .most_arguments = 1,
      .options =
          output_options() + client_options() +
          Options{title_option(),
                  Option::text("tests", "LIST", "Only these tests: disk.read,net").in("Output")},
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
          .options =
              Options{Option::percent("fail-below",
                                      "Exit with status 3 if any figure is worse by more than this",
                                      0, INT64_MAX)
                          .in("Verdict"),
                      Option::flag("strict",
                                   "Also exit with status 3 if the noise is too great to tell")
                          .in("Verdict"),
                      Option::text("html", "FILE", "The comparison as a page").in("Output")} +
              client_options(),
          .examples = {"lockstep compare last~1 last",
                       "lockstep compare old.json new.json --fail-below 10%"},
          .run = run_compare};
}

}  // namespace lockstep
