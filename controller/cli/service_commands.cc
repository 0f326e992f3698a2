#include "controller/cli/service_commands.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/text.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/model/run_status.h"
#include "controller/remote/client.h"
#include "controller/remote/keys.h"
#include "controller/report/table.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_spec.h"
#include "controller/run/remote_run.h"
#include "controller/service/revoked_users.h"
#include "controller/service/run_process.h"
#include "controller/service/serve.h"
#include "controller/service/tokens.h"
#include "controller/store/digest.h"
#include "controller/store/run_facts.h"
#include "controller/store/store.h"

namespace lockstep {
namespace {

Options options_of_a_run(const std::vector<std::string>& names) {
  Options options = run_options();
  std::erase_if(options,
                [&](const Option& option) { return std::ranges::count(names, option.name) == 0; });
  return options;
}

ExitStatus run_cancel(const Settings& settings) {
  ServiceClient client(settings);
  const pb::RunSummary before = client.cancel(settings.arguments[0]);
  pb::WatchRequest request;
  request.set_name(before.id());
  pb::RunSummary run;
  client.watch(request, [&](const pb::RunState& state) {
    run = state.run();
    return true;
  });
  const bool was_cut = has_status(run, RunStatus::kInterrupted);
  print_out(printable(fmt::format("The run {} {} {}.", run.id(),
                                  was_cut ? "is" : "had ended, with the status", run.status())) +
            "\n");
  return ExitStatus::kDone;
}

ExitStatus run_queue(const Settings& settings) {
  const pb::FleetState fleet = ServiceClient(settings).fleet();
  std::map<std::string, std::vector<std::string>> held;
  std::vector<std::string> down;
  for (const pb::FleetState::Host& host : fleet.hosts())
    (host.up() || !host.run_id().empty() ? held[host.run_id()] : down).push_back(host.name());
  Table table({"id", "status", "since", "by", "holds", "waits for", "command"}, 7);
  for (const pb::RunState& state : fleet.queue()) {
    const pb::RunSummary& run = state.run();
    std::vector<std::string> row = {run.id(),
                                    run.status(),
                                    run.started(),
                                    run.owner(),
                                    name_some(held[run.id()]),
                                    name_some({state.waits_for().begin(), state.waits_for().end()}),
                                    run.command()};
    std::ranges::transform(row, row.begin(), printable);
    table.add(row);
  }
  print_out(fleet.queue().empty() ? "Nothing is running or queued.\n" : table.render());
  print_out(printable("Free: " + (held[""].empty() ? "no host" : name_some(held[""]))) + "\n");
  if (!down.empty()) print_out(printable("Down: " + name_some(down)) + "\n");
  if (!fleet.hosts_error().empty())
    print_out(printable("These are the hosts as they last could be read: " + fleet.hosts_error()) +
              "\n");
  return ExitStatus::kDone;
}

pb::Submission scheduled_submission(const Settings& settings) {
  Settings flags = run_flags_of(settings);
  flags.arguments.erase(flags.arguments.begin());
  PlanFile file = read_plan_file(flags);
  take_plan_flags(file.settings, file.spec);
  return submission_for(file.spec, file.settings, {.origins = file.origins});
}

ExitStatus run_schedule(const Settings& settings) {
  const size_t words = settings.arguments.size();
  const bool sets = words > 1;
  std::vector<std::string> actions = {"remove", "pause", "resume", "now"};
  std::erase_if(actions, [&](const std::string& name) { return !settings.flag(name); });
  if (sets != settings.has("when") || actions.size() != (words == 1 ? 1U : 0U)) {
    throw bad_input(
        "give NAME, PLAN and --when to set a schedule, or NAME and --remove, --pause, --resume or "
        "--now");
  }
  pb::Schedule schedule;
  if (words == 1 && actions[0] != "remove")
    schedule.set_action(actions[0] == "now" ? "run" : actions[0]);
  if (words > 0) schedule.set_name(printable(settings.arguments[0]));
  schedule.set_when(printable(settings.text("when")));
  schedule.set_replace(settings.flag("replace"));
  if (sets) *schedule.mutable_submission() = scheduled_submission(settings);
  const pb::Schedules all = ServiceClient(settings).set_schedule(schedule);
  Table table({"name", "when", "next", "target", "by", "last run", "verdict", "note"}, 8);
  for (const pb::Schedule& entry : all.schedules()) {
    pb::Result planned;
    *planned.mutable_plan() = entry.submission().plan();
    std::vector<std::string> row = {entry.name(),
                                    entry.when(),
                                    entry.paused() ? "paused" : entry.next(),
                                    name_some(targets_of(planned)),
                                    entry.owner(),
                                    entry.last_run_id(),
                                    outcome_of(entry.last_ended()),
                                    entry.note()};
    std::ranges::transform(row, row.begin(), printable);
    table.add(row);
  }
  print_out(all.schedules().empty()
                ? "There are no schedules.\n"
                : table.render() +
                      printable("'when' is in the server's time zone: " + all.time_zone()) + "\n");
  return ExitStatus::kDone;
}

Option state_option() {
  return Option::text("state", "DIR", "As for 'lockstep serve'").in("Service");
}

History state_of_service(const Settings& settings) {
  History history(settings.has("state") ? settings.text("state") : usual_service_state().string());
  if (!std::filesystem::exists(history.directory() / "service.lock")) {
    throw bad_input(fmt::format("no service has used {}; give the --state of 'lockstep serve'",
                                history.directory().string()));
  }
  return history;
}

ExitStatus run_revoke(const Settings& settings) {
  const RevokedUsers revoked(state_of_service(settings).directory());
  if (!settings.arguments.empty()) {
    const std::string& word = settings.arguments[0];
    revoked.set(word.ends_with(".pem") ? user_of_key(word) : word, !settings.flag("undo"));
  } else if (settings.flag("undo")) {
    throw bad_input("--undo needs the NAME of a user; give it");
  }
  const std::set<std::string> names = revoked.names();
  print_out(names.empty() ? "No user is revoked.\n"
                          : printable("The service refuses every key and token of: " +
                                      join({names.begin(), names.end()}, ", ")) +
                                "\n");
  return ExitStatus::kDone;
}

ExitStatus run_token(const Settings& settings) {
  Store store(state_of_service(settings), Store::Index::kServed);
  Tokens tokens(store.database());
  if (!settings.arguments.empty() && !settings.flag("revoke")) {
    RevokedUsers(store.history().directory()).refuse(settings.arguments[0]);
    if (std::ranges::count(tokens.bearers(), settings.arguments[0], &Bearer::name) > 0)
      print_err("lockstep: note: this ends the earlier token of " + settings.arguments[0] + "\n");
    print_out(tokens.issue({settings.arguments[0], settings.flag("read-only")}) + "\n");
    return ExitStatus::kDone;
  }
  if (settings.flag("revoke")) {
    if (settings.arguments.empty()) throw bad_input("--revoke needs the NAME of a token; give it");
    tokens.revoke(settings.arguments[0]);
  }
  Table table({"name", "may"}, 2);
  for (const Bearer& bearer : tokens.bearers())
    table.add({bearer.name, bearer.read_only ? "read" : "read and run"});
  print_out(tokens.bearers().empty() ? "There are no tokens.\n" : table.render());
  return ExitStatus::kDone;
}

}  // namespace

std::vector<Command> service_commands() {
  return {
      {.name = "serve",
       .summary = "Queue, keep and show a team's runs, with an API and a web page",
       .options = serve_options(),
       .examples = {"lockstep serve --local 2",
                    "lockstep serve --hostfile nodes --agent-key keys/controller.pem --key "
                    "keys/server.pem"},
       .run = serve},
      {.name = kRunProcessCommand,
       .run = [](const Settings& /*none*/) { return carry_out_order(); }},
      {.name = "queue",
       .summary = "Show a service's queue, and who holds its hosts",
       .options = client_options(),
       .examples = {"lockstep queue --server localhost"},
       .run = run_queue},
      {.name = "attach",
       .summary = "Follow a service's run, and show its result",
       .arguments = "ID",
       .least_arguments = 1,
       .most_arguments = 1,
       .options = client_options() + output_options() + options_of_a_run({"series"}),
       .examples = {"lockstep attach last --server localhost"},
       .run = [](const Settings& flags) { return attach_to_run(flags.arguments[0], flags); }},
      {.name = "cancel",
       .summary = "Take a run out of a service's queue, or interrupt it",
       .arguments = "ID",
       .least_arguments = 1,
       .most_arguments = 1,
       .options = client_options(),
       .examples = {"lockstep cancel last --server localhost"},
       .run = run_cancel},
      {.name = "schedule",
       .summary = "Have a service run a plan at set times, or list those",
       .arguments = "[NAME PLAN [TARGET...]]",
       .most_arguments = SIZE_MAX,
       .options =
           Options{Option::text("when", "TIMES",
                                "'nightly 02:00' or 'weekly sun 03:30', in the server's time zone; "
                                "'every 6h'; 'idle'")
                       .in("Schedule"),
                   Option::flag("remove", "Remove the schedule NAME").in("Schedule"),
                   Option::flag("pause", "Skip its turns until --resume").in("Schedule"),
                   Option::flag("resume", "End a pause").in("Schedule"),
                   Option::flag("now", "Give it a turn now").in("Schedule"),
                   Option::flag("replace", "Take the place of the schedule that has this NAME")
                       .in("Schedule")} +
           options_of_a_run({"hosts", "label"}) + client_options(),
       .examples = {"lockstep schedule filer filer.toml --when 'nightly 02:00' --server bench"},
       .run = run_schedule},
      {.name = "token",
       .summary = "On the server: make a token for the page and the HTTP API, or list them",
       .arguments = "[NAME]",
       .most_arguments = 1,
       .options =
           {state_option(),
            Option::flag("read-only", "It can see everything, and change nothing").in("Service"),
            Option::flag("revoke", "End the token of NAME").in("Service")},
       .examples = {"lockstep token prometheus --read-only"},
       .run = run_token},
      {.name = "revoke",
       .summary = "On the server: refuse a user's keys and token from now on, or list those",
       .arguments = "[NAME]",
       .most_arguments = 1,
       .options = {state_option(), Option::flag("undo", "Let NAME in again").in("Service")},
       .examples = {"lockstep revoke alice", "lockstep revoke keys/user.pem"},
       .run = run_revoke},
  };
}

}  // namespace lockstep
