#include "controller/storage/preflight.h"

#include "controller/storage/remount.h"

#include <fmt/format.h>

#include <limits>
#include "controller/storage/eviction.h"

namespace lockstep {
namespace {

// The workers that draw on one file system's space, or on one machine's memory.
struct SharedPool {
  double available = std::numeric_limits<double>::max();
  uint64_t workers = 0;
  const DiskClient* first = nullptr;

  void join(const DiskClient& client, uint64_t available_bytes) {
    available = std::min(available, static_cast<double>(available_bytes));
    workers += client.threads;
    if (first == nullptr) first = &client;
  }
};

std::map<std::string, SharedPool> space_pools(const TargetSurvey& targets,
                                              const std::vector<DiskClient>& clients) {
  std::map<std::string, SharedPool> pools;
  for (const DiskClient& client : clients) {
    const auto found = targets.facts.find(client.host);
    if (found == targets.facts.end()) continue;
    const pb::TargetFacts& facts = found->second;
    const uint64_t memory = facts.in_memory() ? facts.available_memory_bytes() : UINT64_MAX;
    pools[facts.space_id()].join(client, std::min(facts.available_bytes(), memory));
  }
  return pools;
}

void require_buffer_memory(const Session& session, const TargetSurvey& targets,
                           const DiskSetup& setup) {
  std::map<std::string, SharedPool> machines;
  for (const DiskClient& client : setup.clients) {
    if (!targets.facts.contains(client.host)) continue;
    machines[session.welcome(client.host).machine_id()].join(
        client, targets.facts.at(client.host).available_memory_bytes());
  }
  for (const auto& [machine, pool] : machines) {
    const double needed = worker_memory_bytes(setup.job) * static_cast<double>(pool.workers);
    if (needed <= pool.available) continue;
    throw bad_input(
        fmt::format("the buffers and queues need {} of memory, and {} is available; lower "
                    "--block, --depth or --threads",
                    format_bytes(needed), format_bytes(pool.available)))
        .on_host(session.hosts()[pool.first->host].name);
  }
}

}  // namespace

HostTargets targets_by_host(const std::vector<DiskClient>& clients) {
  HostTargets targets;
  for (const DiskClient& client : clients) targets[client.host] = client.target;
  return targets;
}

TargetSurvey survey_targets(Session& session, const std::vector<DiskClient>& clients,
                            const Settings& settings) {
  std::vector<Assignment> queries;
  for (const DiskClient& client : clients) {
    pb::InspectTarget query;
    query.set_target(client.target);
    queries.push_back({client.host, pack(query)});
  }
  TargetSurvey survey;
  for (const auto& [host, answer] : session.ask("inspecting the target", queries)) {
    const pb::TargetFacts& facts = survey.facts[host] = unpack<pb::TargetFacts>(answer);
    session.add_inventory(host, "target.file_system", facts.file_system());
    if (!facts.has_file_bytes()) continue;
    survey.foreign_bytes = std::min(survey.foreign_bytes.value_or(UINT64_MAX), facts.file_bytes());
  }
  survey.mounts = survey_mounts(
      session, targets_by_host(clients),
      {.may_differ = settings.defines("mixed-targets") && settings.flag("mixed-targets"),
       .may_write =
           !survey.foreign_bytes && !(settings.defines("existing") && settings.flag("existing"))});
  // One export may go by several names, and still has one pool of free space.
  for (const auto& [host, group] : survey.mounts.groups) {
    if (host != group) survey.facts[host].set_space_id(survey.facts[group].space_id());
  }
  if (settings.defines("remount") && settings.flag("remount")) {
    check_remount(session, survey.mounts.targets);
  }
  ready_observers(session, settings);
  return survey;
}

double room_per_worker(const TargetSurvey& targets, const std::vector<DiskClient>& clients) {
  double room = std::numeric_limits<double>::max();
  for (const auto& [id, pool] : space_pools(targets, clients)) {
    room = std::min(room, pool.available / static_cast<double>(pool.workers));
  }
  return room;
}

void require_room(const Session& session, const TargetSurvey& targets, const DiskSetup& setup) {
  require_buffer_memory(session, targets, setup);
  if (targets.foreign_bytes) return;
  for (const auto& [id, pool] : space_pools(targets, setup.clients)) {
    const double needed = setup.space_per_worker() * static_cast<double>(pool.workers);
    if (needed <= pool.available) continue;
    throw bad_input(fmt::format("too little space in {}: {} is needed for {}, and {} is free; "
                                "lower --size or free some space",
                                pool.first->target, format_bytes(needed),
                                counted(pool.workers, "worker"), format_bytes(pool.available)))
        .on_host(session.hosts()[pool.first->host].name);
  }
}

}  // namespace lockstep
