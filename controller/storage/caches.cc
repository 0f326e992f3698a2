#include "controller/storage/caches.h"
#include <fmt/format.h>
#include "proto/nfs.pb.h"
#include "proto/tree.pb.h"
#include "proto/witness.pb.h"

namespace lockstep {
namespace {

void ask_remount_stage(Session& session, const HostTargets& places, pb::Remount::Stage stage) {
  const auto fill = [&](size_t, pb::Remount& query) { query.set_stage(stage); };
  session.ask("remounting", queries_about<pb::Remount>(places, fill));
}

}  // namespace

void evict_on_server(Session& session, const Settings& settings, const ServerFiles& files) {
  if (!settings.given("observe-dir")) return;
  std::vector<size_t> observers;
  for (size_t host = 0; host < session.hosts().size(); ++host) {
    if (session.hosts()[host].observes) observers.push_back(host);
  }
  pb::EvictFiles query;
  query.set_target(settings.text("observe-dir"));
  query.set_observe(true);
  for (const std::string& name : files.scratches) query.add_scratches(name);
  for (const std::string& path : files.paths) query.add_paths(path);
  for (const auto& [host, answer] : session.ask("evicting on the server", observers, query)) {
    if ((files.scratches.empty() && files.paths.empty()) || unpack<pb::Evicted>(answer).found() > 0)
      continue;
    throw bad_input(fmt::format("{} does not hold the files that the clients made; give "
                                "--observe-dir the target's path on the server",
                                query.target()))
        .on_host(session.hosts()[host].name);
  }
  if (!files.whole_tree) return;
  pb::ScanTree scan;
  scan.set_target(query.target());
  scan.set_parts(1);
  scan.set_evict(true);
  session.ask("evicting on the server", observers, scan);
}

void evict_on_clients(Session& session, const TargetSurvey& survey,
                      const std::map<size_t, std::string>& scratches, bool drop_caches,
                      bool listings_only) {
  HostTargets cached = survey.targets;
  std::erase_if(cached, [&](const auto& host) {
    return !scratches.contains(host.first) || !kind_of(host.second).has_client_cache;
  });
  if (cached.empty()) return;
  session.ask("evicting files",
              queries_about<pb::EvictFiles>(cached, [&](size_t host, pb::EvictFiles& query) {
                query.add_scratches(scratches.at(host));
                query.set_drop_caches(drop_caches);
                query.set_listings_only(listings_only);
              }));
}

void check_remount(Session& session, const HostTargets& places) {
  ask_remount_stage(session, places, pb::Remount::CHECK);
}

void remount(Session& session, const TargetSurvey& survey, const HostTargets& places) {
  // Agents on one machine may share a mount, and only one of them must cycle it.
  std::set<std::pair<std::string, std::string>> mounts;
  HostTargets cyclers;
  for (const size_t host : session.live_hosts()) {
    if (places.contains(host) &&
        mounts.emplace(session.welcome(host).machine_id(), survey.facts.at(host).mount().mount_id())
            .second)
      cyclers[host] = places.at(host);
  }
  ask_remount_stage(session, places, pb::Remount::LET_GO);
  ask_remount_stage(session, cyclers, pb::Remount::CYCLE);
  ask_remount_stage(session, places, pb::Remount::TAKE_HOLD);
}

}  // namespace lockstep
