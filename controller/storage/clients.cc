#include "controller/storage/clients.h"

#include "controller/storage/cross_machine.h"

namespace lockstep {

uint64_t live_workers(const Session& session, const std::vector<DiskClient>& clients) {
  uint64_t workers = 0;
  for (const size_t host : session.live_hosts(clients.size())) workers += clients[host].threads;
  return workers;
}

std::vector<size_t> observers_of(const Session& session) {
  std::vector<size_t> observers;
  for (size_t host = 0; host < session.hosts().size(); ++host) {
    if (session.hosts()[host].observes) observers.push_back(host);
  }
  return observers;
}

std::vector<size_t> writers_elsewhere(const Session& session, const std::vector<size_t>& hosts) {
  std::vector<std::string> machines;
  machines.reserve(hosts.size());
  for (const size_t host : hosts) machines.push_back(session.welcome(host).machine_id());
  return cross_machine_writers(machines);
}

}  // namespace lockstep
