#include "controller/storage/eviction.h"

#include <fmt/format.h>

#include "common/target.h"
#include "controller/storage/clients.h"
#include "proto/witness.pb.h"

namespace lockstep {

void ready_observers(Session& session, const Settings& settings,
                     const std::set<std::string>& scratches) {
  if (!settings.defines("observe-dir") || !settings.has("observe-dir")) return;
  const std::vector<size_t> observers = observers_of(session);
  pb::EvictFiles query;
  query.set_target(settings.text("observe-dir"));
  query.set_observe(true);
  for (const std::string& name : scratches) query.add_scratches(name);
  for (const auto& [host, answer] : session.ask("evicting on the server", observers, query)) {
    if (scratches.empty() || unpack<pb::Evicted>(answer).scratches() > 0) continue;
    throw bad_input(fmt::format("{} does not hold the files that the clients made; give "
                                "--observe-dir the target's path on the server",
                                query.target()))
        .on_host(session.hosts()[host].name);
  }
}

void evict_scratches(Session& session, const HostTargets& targets,
                     const std::map<size_t, std::string>& scratches, bool drop_caches,
                     bool listings_only) {
  std::vector<Assignment> queries;
  for (const auto& [host, scratch] : scratches) {
    // That client has no cache.
    if (kind_of(targets.at(host)).is_url()) continue;
    pb::EvictFiles query;
    query.set_target(targets.at(host));
    query.add_scratches(scratch);
    query.set_drop_caches(drop_caches);
    query.set_listings_only(listings_only);
    queries.push_back({host, pack(query)});
  }
  if (!queries.empty()) session.ask("evicting files", queries);
}

}  // namespace lockstep
