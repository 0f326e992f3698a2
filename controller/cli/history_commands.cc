#include "controller/cli/history_commands.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/cli/archives.h"
#include "controller/compare/trend.h"
#include "controller/compare/trend_text.h"
#include "controller/model/run_status.h"
#include "controller/remote/client.h"
#include "controller/report/table.h"
#include "controller/run/fleet_options.h"
#include "controller/store/digest.h"
#include "controller/store/json.h"
#include "controller/store/labels.h"
#include "controller/store/store.h"

namespace lockstep {
namespace {

constexpr uint64_t kMostListedRuns = 1'000'000'000;

Options run_filter_options(const std::string& usual_limit) {
  return {
      label_option("Runs", "Only runs with this label"),
      Option::text("search", "WORDS",
                   "Only runs with these words in their verdict, title, tests, hosts or command")
          .in("Runs"),
      Option::count("limit", "How many of the newest").by_default(usual_limit).in("Runs"),
      Option::text("json", "FILE", "The same as data; - is standard output").in("Output")};
}

template <typename Query>
Query query_from(const Settings& settings) {
  if (settings.has("json")) check_replaceable(settings.text("json"));
  Query query;
  const Labels labels = parse_labels(settings.text("label"));
  query.mutable_filter()->mutable_labels()->insert(labels.begin(), labels.end());
  query.mutable_filter()->set_search(printable(settings.text("search")));
  query.set_limit(std::min(settings.number("limit"), kMostListedRuns));
  return query;
}

void show_with_json(const Settings& settings, const std::string& text,
                    const google::protobuf::Message& data) {
  if (settings.text("json") != "-") print_out(text);
  if (settings.has("json")) replace_file(settings.text("json"), message_json(data) + "\n");
}

std::string render_runs(const pb::RunList& list, bool filtered) {
  if (list.runs().empty()) return filtered ? "No run matches.\n" : "No runs are saved yet.\n";
  Table table({"name", "id", "started", "status", "hosts", "figures", "by", "baseline", "labels",
               "title", "command"},
              11);
  size_t back = 0;
  for (const pb::RunSummary& run : list.runs()) {
    const std::string name = back == 0 ? "last" : fmt::format("last~{}", back);
    const bool has_name = !filtered && !run.labels().contains(kStandingLabel);
    table.add({has_name ? name : "", printable(run.id()), printable(run.started()),
               printable(outcome_of(run)), std::to_string(run.hosts()),
               std::to_string(run.figures()), printable(run.owner()),
               printable(join({run.baselines().begin(), run.baselines().end()}, ",")),
               describe_labels({run.labels().begin(), run.labels().end()}), printable(run.title()),
               printable(has_status(run, RunStatus::kUnreadable) ? run.error() : run.command())});
    if (has_name) ++back;
  }
  const uint64_t shown = list.runs().size();
  if (list.total() <= shown) return table.render();
  return table.render() + fmt::format("and {} older; --limit shows more\n", list.total() - shown);
}

ExitStatus run_runs(const Settings& settings) {
  const auto query = query_from<pb::RunQuery>(settings);
  const pb::RunList list = open_archive(settings)->list(query);
  show_with_json(settings, render_runs(list, settings.has("label") || settings.has("search")),
                 list);
  return ExitStatus::kDone;
}

ExitStatus run_trend(const Settings& settings) {
  auto query = query_from<pb::FigureQuery>(settings);
  query.set_test(printable(settings.text("test")));
  if (settings.has("target")) query.set_target(printable(absolute_target(settings.text("target"))));
  const pb::Trends trends = find_trends(*open_archive(settings), query);
  if (trends.trends().empty()) {
    throw bad_input(fmt::format(
        "no finished run{} has a figure{}; see 'lockstep runs'",
        settings.has("label") || settings.has("search") || settings.has("target") ? " that matches"
                                                                                  : "",
        query.test().empty() ? "" : " of '" + query.test() + "'"));
  }
  const double percent = settings.percent("fail-below");
  const bool gated = settings.has("fail-below");
  show_with_json(settings,
                 render_trends(trends) + (gated ? render_trend_gate(trends, percent) : ""), trends);
  const auto fails = [&](const pb::Trend& trend) { return fails_gate(trend, percent); };
  return gated && std::ranges::any_of(trends.trends(), fails) ? ExitStatus::kCheckFailed
                                                              : ExitStatus::kDone;
}

ExitStatus run_baseline(const Settings& settings) {
  const std::vector<std::string>& words = settings.arguments;
  if (settings.flag("remove") ? words.size() != 1 : words.size() == 1) {
    throw bad_input("give NAME and RUN to set a baseline, or NAME and --remove to remove one");
  }
  const auto archive = open_archive(settings);
  if (words.empty()) {
    pb::RunQuery query;
    query.set_limit(kMostListedRuns);
    query.mutable_filter()->set_baselines_only(true);
    const pb::RunList list = archive->list(query);
    print_out(list.runs().empty() ? "There are no baselines yet.\n" : render_runs(list, true));
    return ExitStatus::kDone;
  }
  // A user's own history holds nobody else's baselines.
  const bool is_own = !settings.has("server");
  const std::string before = is_own ? own_history().baselines()[words[0]] : "";
  const std::string id = archive->set_baseline(words[0], words.size() == 2 ? words[1] : "",
                                               is_own || settings.flag("replace"));
  print_out(printable(fmt::format(
                "The baseline {} is {}{}.", words[0], id.empty() ? "removed" : "the run " + id,
                before.empty() || before == id ? "" : "; it was the run " + before)) +
            "\n");
  return ExitStatus::kDone;
}

ExitStatus run_prune(const Settings& settings) {
  if (!settings.has("keep-for")) throw bad_input("say which runs to keep: --keep-for 90d");
  Store store(own_history(), Store::Index::kOwn);
  store.take_in();
  const size_t pruned =
      store.prune(std::chrono::system_clock::now() - settings.duration("keep-for"));
  print_out(
      fmt::format("Deleted {}, and kept {}.\n", counted(pruned, "run"), store.list({}).total()));
  return ExitStatus::kDone;
}

}  // namespace

Command runs_command() {
  return {.name = "runs",
          .summary = "List the saved runs, newest first",
          .options = run_filter_options("20") + client_options(),
          .examples = {"lockstep runs --label filer=a", "lockstep runs --json -"},
          .run = run_runs};
}

Command trend_command() {
  return {
      .name = "trend",
      .summary = "Show a figure over its runs, and find where it stepped or drifted",
      .options =
          Options{Option::text("test", "TEST", "A test or a family, such as disk.read; or else all")
                      .in("Runs"),
                  Option::text("target", "PATH", "Only the figures of exactly this target")
                      .in("Runs")} +
          run_filter_options("1000") +
          Options{Option::percent("fail-below",
                                  "Exit with status 3 if a figure is this much worse than it was, "
                                  "or the latest runs lack it",
                                  0, INT64_MAX)
                      .in("Verdict")} +
          client_options(),
      .examples = {"lockstep trend --test disk.read --label filer=a --fail-below 10%"},
      .run = run_trend};
}

Command baseline_command() {
  return {
      .name = "baseline",
      .summary = "Name a run to compare with, or list those",
      .arguments = "[NAME RUN]",
      .most_arguments = 2,
      .options = Options{Option::flag("remove", "Forget NAME; its run stays").in("Runs"),
                         Option::flag("replace", "On a service, take NAME from the run that has it")
                             .in("Runs")} +
                 client_options(),
      .examples = {"lockstep baseline accepted last", "lockstep compare accepted last"},
      .run = run_baseline};
}

Command prune_command() {
  return {.name = "prune",
          .summary = "Delete old runs from the history, but never a baseline",
          .options = {Option::duration("keep-for", "Keep the runs that are younger than this", 1ns,
                                       Nanos::max())
                          .in("Runs")},
          .examples = {"lockstep prune --keep-for 365d"},
          .run = run_prune};
}

}  // namespace lockstep
