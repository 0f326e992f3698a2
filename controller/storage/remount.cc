#include "controller/storage/remount.h"

#include <set>

namespace lockstep {
namespace {

void ask_remount_stage(Session& session, const HostTargets& targets, pb::Remount::Stage stage) {
  std::vector<Assignment> queries;
  for (const auto& [host, target] : targets) {
    pb::Remount query;
    query.set_target(target);
    query.set_stage(stage);
    queries.push_back({host, pack(query)});
  }
  session.ask("remounting", queries);
}

// Agents on one machine may share a mount, and only one of them must cycle it.
HostTargets one_host_a_mount(Session& session, const HostTargets& targets) {
  std::vector<Assignment> queries;
  for (const auto& [host, target] : targets) {
    pb::InspectMount query;
    query.set_target(target);
    queries.push_back({host, pack(query)});
  }
  std::set<std::pair<std::string, std::string>> mounts;
  HostTargets chosen;
  for (const auto& [host, answer] : session.ask("remounting", queries)) {
    const std::string& machine = session.welcome(host).machine_id();
    if (mounts.emplace(machine, unpack<pb::MountFacts>(answer).mount_id()).second) {
      chosen[host] = targets.at(host);
    }
  }
  return chosen;
}

}  // namespace

Option remount_option() {
  return {"remount", Option::Kind::kFlag, "Work",
          "Unmount and mount the target's fstab entry before each test"};
}

void check_remount(Session& session, const HostTargets& targets) {
  ask_remount_stage(session, targets, pb::Remount::CHECK);
}

void remount_targets(Session& session, const HostTargets& targets) {
  const HostTargets cyclers = one_host_a_mount(session, targets);
  ask_remount_stage(session, targets, pb::Remount::LET_GO);
  ask_remount_stage(session, cyclers, pb::Remount::CYCLE);
  ask_remount_stage(session, targets, pb::Remount::TAKE_HOLD);
}

}  // namespace lockstep
