#include "controller/cli/clean.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/scratch_names.h"
#include "controller/families/integrity/kept_record.h"
#include "controller/report/summary.h"
#include "controller/run/fleet_options.h"
#include "controller/session/execute.h"
#include "controller/session/interrupt.h"
#include "controller/session/session.h"
#include "controller/storage/object_rules.h"
#include "controller/storage/scratch.h"
#include "proto/kept.pb.h"

namespace lockstep {
namespace {

// One host after another, since on a shared target each would take another's lock for a run's.
void clean_hosts(Session& session, const std::string& target, const std::string& only) {
  std::map<std::string, std::vector<std::string>> hosts_by_line;
  for (const size_t host : session.live_hosts()) {
    const HostSpec& spec = session.hosts()[host];
    pb::CleanTarget query;
    query.set_target(spec.directory.empty() ? target : spec.directory);
    query.set_name(only);
    send_object_keys(session, {{host, query.target()}});
    for (const auto& [from, answer] : session.ask("cleaning", {host}, query)) {
      const auto cleaned = unpack<pb::Cleaned>(answer);
      const auto tell = [&](const auto& names, const char* what) {
        for (const std::string& name : names) {
          hosts_by_line[fmt::format("{}/{}: {}", query.target(), name, what)].push_back(spec.name);
        }
      };
      tell(cleaned.removed(), "removed");
      // A later integrity test would take the files for lost.
      for (const std::string& name : cleaned.removed())
        forget_kept_record(query.target(),
                           name.substr(std::min(name.size(), kScratchPrefix.size())));
      tell(cleaned.in_use(), "left alone, since a run is using it");
      tell(cleaned.shared_with_user(), "emptied of Lockstep's files; the others stay");
    }
  }
  for (const auto& [line, hosts] : hosts_by_line) {
    print_out(printable(session.hosts().size() > 1 ? name_some(hosts) + ": " + line : line) + "\n");
  }
  if (hosts_by_line.empty()) print_out("Nothing of Lockstep's is there.\n");
}

ExitStatus run_clean(const Settings& settings) {
  const std::string target = absolute_target(settings.arguments[0], settings.text("endpoint"));
  std::string only = settings.text("only");
  if (!only.empty() && !only.starts_with(kScratchPrefix)) only = kept_directory(only);
  FleetSpec fleet = read_fleet_spec(settings, 1);
  fleet.allowed.push_back(target);
  const Plan plan = {{.run = [&](Session& session) { clean_hosts(session, target, only); }}};
  pb::Result result;
  catch_interrupts();
  const ExitStatus status = execute(agenda_of(plan, fleet.hosts.size()), fleet,
                                    {read_patience(settings)}, {}, interrupted, result);
  print_err(render_errors(result));
  return status;
}

}  // namespace

Command clean_command() {
  return {
      .name = "clean",
      .summary = "Remove kept and left-over test files, and nothing else",
      .arguments = "TARGET",
      .least_arguments = 1,
      .most_arguments = 1,
      .options =
          Options{Option::text("only", "NAME", "Only the files kept under this name").in("Files"),
                  endpoint_option()} +
          fleet_options(),
      .examples = {"lockstep clean /mnt/data", "lockstep clean /mnt/data --only baseline"},
      .run = run_clean};
}

}  // namespace lockstep
