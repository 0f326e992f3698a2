#include "controller/storage/caches.h"
#include <fmt/format.h>
#include "controller/storage/scratch.h"
#include "proto/nfs.pb.h"
#include "proto/tree.pb.h"
#include "proto/witness.pb.h"

namespace lockstep {
namespace {

void ask_remount_stage(Session& session, const HostTargets& places, pb::Remount::Stage stage) {
  const auto fill = [&](size_t, pb::Remount& query) { query.set_stage(stage); };
  session.ask("remounting", queries_about<pb::Remount>(places, fill));
}

std::vector<size_t> observers_of(const Session& session) {
  std::vector<size_t> observers;
  for (size_t host = 0; host < session.hosts().size(); ++host) {
    if (session.hosts()[host].observes) observers.push_back(host);
  }
  return observers;
}

}  // namespace

void find_observed_dir(Session& session, const Settings& settings, bool may_write,
                       TargetSurvey& survey) {
  if (settings.given("observe-dir")) {
    survey.observed_dir = settings.text("observe-dir");
    return evict_on_server(session, survey, {});
  }
  if (observers_of(session).empty() || !may_write || survey.facts.empty() || survey.foreign_bytes)
    return;
  const auto& [host, facts] = *survey.facts.begin();
  if (facts.mount().path_on_server().empty()) return;
  const Setup first{Settings(settings.options()), {{host, survey.targets.at(host)}}};
  Scratch marker(session, first, false);
  marker.make();
  pb::EvictFiles query;
  query.set_target(facts.mount().path_on_server());
  query.add_scratches(marker.of(host));
  query.set_observe(true);
  query.set_is_guess(true);
  const auto answers =
      session.ask("finding the export on the server", observers_of(session), query);
  marker.release();
  if (std::ranges::all_of(answers, [](const auto& answer) {
        return unpack<pb::Evicted>(answer.second).found() > 0;
      })) {
    survey.observed_dir = query.target();
  } else {
    session.note(
        fmt::format("The observer does not find the export at {}, so its counters prove nothing; "
                    "start it with --allow for the export's directory, or give --observe-dir.",
                    printable(query.target())));
  }
}

void evict_on_server(Session& session, const TargetSurvey& survey, const ServerFiles& files) {
  if (survey.observed_dir.empty()) return;
  const std::vector<size_t> observers = observers_of(session);
  pb::EvictFiles query;
  query.set_target(survey.observed_dir);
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
