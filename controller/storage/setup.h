#pragma once

#include <map>
#include <string>
#include <vector>
#include "common/target.h"
#include "controller/model/group.h"
#include "controller/model/options.h"

namespace lockstep {

// One host's part in a storage test.
struct Client {
  size_t host = 0;
  // The path or URL by which it knows the TARGET.
  std::string target;
  uint64_t threads = 1;
};

// What a set of files is made from: one point of a sweep, on one TARGET.
struct Setup {
  Settings settings;
  // Each at its host's place.
  std::vector<Client> clients;
  // Set where a run has several TARGETs, to tell their results apart.
  std::string target_label;
  // What a search has chosen in place of the settings' size, or 0.
  uint64_t working_set = 0;
  // That size follows from a cache's, and so is none of the figure's params.
  bool is_sized_by_cache = false;

  uint64_t workers() const {
    uint64_t count = 0;
    for (const Client& client : clients) count += client.threads;
    return count;
  }
  const TargetKind& target_kind() const { return kind_of(clients.at(0).target); }
};

// By host.
using HostTargets = std::map<size_t, std::string>;

// One for each host, which `fill` completes.
template <typename Query, typename Fill>
std::vector<Assignment> queries_about(const HostTargets& targets, const Fill& fill) {
  std::map<size_t, Query> queries;
  for (const auto& [host, target] : targets) {
    queries[host].set_target(target);
    fill(host, queries[host]);
  }
  return assignments_of(queries);
}

}  // namespace lockstep
