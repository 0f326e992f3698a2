#pragma once

#include <map>
#include <vector>

#include "controller/session/session.h"
#include "controller/storage/disk_setup.h"

namespace lockstep {

// What the file families ask of a session about its hosts.

// Those of the clients that have not been lost.
uint64_t live_workers(const Session& session, const std::vector<DiskClient>& clients);
std::vector<size_t> observers_of(const Session& session);
// cross_machine_writers() for workers on these hosts.
std::vector<size_t> writers_elsewhere(const Session& session, const std::vector<size_t>& hosts);

// From each host's own query.
template <typename Query>
std::vector<Assignment> assignments_of(const std::map<size_t, Query>& queries) {
  std::vector<Assignment> assignments;
  assignments.reserve(queries.size());
  for (const auto& [host, query] : queries) assignments.push_back({host, pack(query)});
  return assignments;
}

}  // namespace lockstep
