#include "controller/storage/preflight.h"

#include "controller/storage/remount.h"

#include <fmt/format.h>

#include <limits>
#include "controller/storage/clients.h"
#include "controller/storage/eviction.h"
#include "controller/storage/space.h"

namespace lockstep {
namespace {

// The workers that draw on one file system's space, or on one machine's memory.
struct SharedPool {
  double available = std::numeric_limits<double>::max();
  uint64_t workers = 0;
  const DiskClient* first = nullptr;

  void join(const DiskClient& client, double available_bytes) {
    available = std::min(available, available_bytes);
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
    pools[found->second.space_id()].join(client, free_bytes(found->second));
  }
  return pools;
}

void require_buffer_memory(const Session& session, const TargetSurvey& targets,
                           const DiskSetup& setup) {
  std::map<std::string, SharedPool> machines;
  for (const DiskClient& client : setup.clients) {
    if (!targets.facts.contains(client.host)) continue;
    machines[session.welcome(client.host).machine_id()].join(
        client, static_cast<double>(targets.facts.at(client.host).available_memory_bytes()));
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
  const bool only_reads = settings.defines("existing") && settings.flag("existing");
  std::vector<Assignment> queries;
  for (const DiskClient& client : clients) {
    pb::InspectTarget query;
    query.set_target(client.target);
    query.set_sweep(!only_reads);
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
       .may_write = !survey.foreign_bytes && !only_reads});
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

std::vector<SpaceNeed> needs_of_workers(const TargetSurvey& targets,
                                        const std::vector<DiskClient>& clients,
                                        const Settings& settings, double bytes, double inodes) {
  // The directory, its marker, and a label or a probe.
  constexpr double kInodesOfAScratch = 3;
  const std::string kept = settings.defines("keep") ? settings.text("keep") : "";
  std::vector<SpaceNeed> needs;
  for (const DiskClient& client : clients) {
    if (!targets.facts.contains(client.host)) continue;
    const auto workers = static_cast<double>(client.threads);
    SpaceNeed& need = needs.emplace_back(
        SpaceNeed{.host = client.host,
                  .target = client.target,
                  .facts = &targets.facts.at(client.host),
                  .bytes = bytes * workers,
                  .inodes = (inodes * workers) + (inodes > 0 ? kInodesOfAScratch : 0),
                  .lasts = !kept.empty()});
    if (need.lasts) {
      need.files =
          fmt::format("{} {} {} {}", client.target, kept, client.host, settings.defines("files"));
    }
  }
  return needs;
}

void require_room(Session& session, const TargetSurvey& targets, const DiskSetup& setup) {
  require_buffer_memory(session, targets, setup);
  if (targets.foreign_bytes) return;
  // A kept file has a label beside it, and a copy its original.
  const double bytes = setup.space_per_worker();
  const uint64_t each = 1 + (setup.settings.has("keep") ? 1 : 0) + (setup.has_test("copy") ? 1 : 0);
  const bool has_own_files = bytes > 0 && !setup.settings.flag("shared-file");
  require_space(
      session,
      needs_of_workers(targets, setup.clients, setup.settings, bytes,
                       has_own_files ? static_cast<double>(each * files_per_worker(setup.job)) : 0),
      files_per_worker(setup.job) > 1 ? "--size or --files-per-worker" : "--size");
}

std::map<std::pair<size_t, std::string>, pb::TargetFacts> inspect_directories(
    Session& session, const TargetSurvey& targets,
    const std::map<size_t, std::set<std::string>>& directories) {
  std::vector<std::map<size_t, pb::InspectTarget>> rounds;
  for (const auto& [host, own] : directories) {
    rounds.resize(std::max(rounds.size(), own.size()));
    auto round = rounds.begin();
    for (const std::string& directory : own) (*round++)[host].set_target(directory);
  }
  std::map<std::pair<size_t, std::string>, pb::TargetFacts> found;
  for (const auto& round : rounds) {
    for (const auto& [host, answer] : session.ask("inspecting the target", assignments_of(round))) {
      pb::TargetFacts& facts = found[{host, round.at(host).target()}] =
          unpack<pb::TargetFacts>(answer);
      // The survey knows which names of an export are one.
      if (directories.at(host).size() == 1 && targets.facts.contains(host))
        facts.set_space_id(targets.facts.at(host).space_id());
    }
  }
  return found;
}

}  // namespace lockstep
