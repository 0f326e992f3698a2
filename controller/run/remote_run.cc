#include "controller/run/remote_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "common/console.h"
#include "common/files.h"
#include "common/output_stream.h"
#include "common/text.h"
#include "controller/events/run_event.h"
#include "controller/model/doubts.h"
#include "controller/remote/client.h"
#include "controller/report/live_view.h"
#include "controller/run/expand_plan.h"
#include "controller/run/live_state.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_spec.h"
#include "controller/run/plan_text.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

// Long enough for a service to be restarted.
constexpr Nanos kReconnectPatience = 30s;

// Follows one run, across broken connections.
class Follower {
 public:
  Follower(ServiceClient& client, std::string id, const Settings& flags, Outputs& outputs,
           bool quiet)
      : client_(client), outputs_(outputs), quiet_(quiet) {
    request_.set_name(std::move(id));
    if (!flags.given("series")) return;
    series_.emplace(flags.text("series"));
    request_.set_series_from(0);
  }

  // Nothing if the user has left.
  std::optional<pb::RunSummary> follow() {
    catch_interrupts();
    while (!ended_ && !interrupted()) {
      try {
        client_.watch(request_, [&](const pb::RunState& state) {
          take(state);
          return !interrupted();
        });
      } catch (const Error& error) {
        if (error.error_number() != ECONNRESET) throw;
        if (monotonic_now() - heard_at_ > kReconnectPatience) {
          throw failure(
              fmt::format("{}; then '{}' picks the run up again", error.what(), command("attach")));
        }
        std::this_thread::sleep_for(200ms);
      }
    }
    view_.clear();
    if (!ended_) {
      print_err(fmt::format("lockstep: the run goes on; '{}' follows it, and '{}' ends it\n",
                            command("attach"), command("cancel")));
    }
    return ended_;
  }

  void finish_series() {
    if (request_.series_from() > 0) series_->finish();
  }

 private:
  std::string command(std::string_view verb) const {
    return printable(fmt::format("lockstep {} {} {}", verb, request_.name(), client_.flags()));
  }

  void take(const pb::RunState& state) {
    heard_at_ = monotonic_now();
    if (series_ && !state.series().empty()) {
      series_->append(state.series());
      request_.set_series_from(request_.series_from() + state.series().size());
    }
    if (state.ended()) ended_ = state.run();
    if (!state.unsaved_because().empty()) {
      view_.clear();
      print_err(printable("lockstep: the service holds this result only in memory, and loses it if "
                          "it stops before it can save it: " +
                          state.unsaved_because()) +
                "\n");
    }
    for (const pb::Event& event : events_since(state.live(), events_told_)) {
      outputs_.announce(event);
      view_.clear();
      if (!quiet_) print_err(event_line(event));
    }
    if (quiet_) return;
    if (state.has_live()) view_.show(activity_of(state.live()), state.live().progress());
    const std::string waits = name_some({state.waits_for().begin(), state.waits_for().end()});
    if (std::exchange(waits_, waits) != waits && !waits.empty()) {
      print_err(
          printable(fmt::format("lockstep: run {} is queued behind {}", request_.name(), waits)) +
          "\n");
    }
  }

  ServiceClient& client_;
  Outputs& outputs_;
  bool quiet_;
  uint64_t events_told_ = 0;
  pb::WatchRequest request_;
  std::optional<OutputStream> series_;
  const Plan no_plan_;
  LiveView view_{no_plan_};
  std::string waits_;
  Instant heard_at_ = monotonic_now();
  std::optional<pb::RunSummary> ended_;
};

ExitStatus follow_to_the_end(ServiceClient& client, const std::string& id, const Settings& flags,
                             const Frontend& frontend, Outputs& outputs) {
  Follower follower(client, id, flags, outputs, frontend.has_own_text);
  const std::optional<pb::RunSummary> run = follower.follow();
  if (!run) return ExitStatus::kInterrupted;
  pb::Result result = client.get(id);
  auto status = static_cast<ExitStatus>(run->exit_status());
  // A result that was copied into the service has no status on record.
  if (!run->has_exit_status()) status = exit_status_of(result);
  for (size_t place = 0; std::cmp_less(place, result.results_size()); ++place) {
    notify(frontend.watchers.on_figure, result, place);
  }
  return conclude_run(result, status, frontend, outputs, [&] { follower.finish_series(); });
}

void refuse_outputs_when_detached(const Settings& flags) {
  if (flags.given("events") || flags.given("notify"))
    throw bad_input(
        "--detach does not wait for any event; give --events or --notify to 'lockstep serve'");
  for (const Option& option :
       output_options() + Options{{.name = "series", .placeholder = "FILE"}}) {
    if (!flags.given(option.name) || option.placeholder != "FILE") continue;
    throw bad_input(
        fmt::format("--detach does not wait to write --{0}; give --{0} to 'lockstep attach' later",
                    option.name));
  }
}

// The command line's own doubts have been told already.
std::string without_told_doubts(const std::string& reading, const Settings& flags) {
  const std::vector<std::string> told = doubts_about({flags});
  std::string text;
  for (const std::string& line : split(reading, '\n')) {
    const auto is_this = [&](const std::string& doubt) { return line.ends_with(doubt); };
    if (!line.empty() && std::ranges::none_of(told, is_this)) text += printable(line) + "\n";
  }
  return text;
}

}  // namespace

pb::Submission submission_for(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend) {
  for (const char* own : {"key", "insecure"}) spec.mutable_options()->erase(own);
  resolve_paths(spec, frontend.origins);
  if (!is_all_text(spec))
    throw bad_input("a service takes only paths in UTF-8; run it without --server");
  const pb::Result opening = opening_of(flags, frontend);
  pb::Submission submission;
  *submission.mutable_plan() = std::move(spec);
  *submission.mutable_labels() = opening.labels();
  *submission.mutable_command() = opening.command();
  submission.set_series_by_host(flags.given("series"));
  return submission;
}

ExitStatus run_on_server(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend) {
  const pb::Submission submission = submission_for(std::move(spec), flags, frontend);
  Outputs outputs(flags);
  for (const std::string& input : frontend.inputs) outputs.refuse_to_replace(input);
  for (const pb::TestSpec& test : submission.plan().tests()) {
    for (const std::string& target : test.targets()) outputs.refuse_to_replace(target);
  }
  if (flags.given("key")) outputs.refuse_to_replace(flags.text("key"));
  if (flags.flag("detach")) refuse_outputs_when_detached(flags);
  ServiceClient client(flags);
  const pb::DryRunReply checked_plan = client.dry_run(submission);
  if (!frontend.has_own_text) print_err(without_told_doubts(checked_plan.reading(), flags));
  if (flags.given("save-plan")) {
    replace_file(flags.text("save-plan"),
                 render_plan_file(submission.plan(), flags.text("save-plan")));
  }
  if (flags.flag("dry-run")) {
    (outputs.takes_stdout() ? print_err : print_out)(checked_plan.text());
    return ExitStatus::kDone;
  }
  const std::string id = printable(client.submit(submission).id());
  if (!flags.flag("detach")) return follow_to_the_end(client, id, flags, frontend, outputs);
  print_out(id + "\n");
  return ExitStatus::kDone;
}

ExitStatus attach_to_run(const std::string& name, const Settings& flags) {
  Outputs outputs(flags);
  ServiceClient client(flags);
  return follow_to_the_end(client, client.get(name).run_id(), flags, {}, outputs);
}

}  // namespace lockstep
