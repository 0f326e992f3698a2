#include "agent/targets/volume/witness.h"

#include <sys/statvfs.h>

#include "agent/core/shared_headway.h"
#include "agent/probes/counter.h"
#include "agent/probes/ports.h"

namespace lockstep {
namespace {

// By target. Only the thread of a query or a phase uses it, and they come one at a time.
struct WatchedLinks {
  std::map<std::string, std::string> interfaces;
  std::map<std::string, std::pair<std::string, uint16_t>> servers;
};

}  // namespace

void watch_storage(RunContext& context, const std::string& target, const Backing& backing,
                   const std::string& mount_point) {
  SharedHeadway::Storage storage{.activity = [backing] { return backing.activity(); },
                                 .written_bytes = own_written_bytes};
  if (backing.is_remote()) {
    // By path, since an open descriptor would stand in the way of a remount.
    storage.ping = [mount_point] {
      struct statvfs space{};
      return ::statvfs(mount_point.c_str(), &space) == 0;
    };
  } else {
    storage.backlog_bytes = unwritten_bytes;
  }
  context.state<SharedHeadway>().watch(target, std::move(storage));
}

void watch_path(RunContext& context, const std::string& target, const pb::MountFacts& mount) {
  auto& watched = context.state<WatchedLinks>();
  if (mount.server_port() > 0)
    watched.servers[target] = {mount.server_address(), mount.server_port()};
  // Loopback has no capacity of its own to share.
  if (const auto name = mount.settings().find("nic.name");
      name != mount.settings().end() && name->second != "lo")
    watched.interfaces[target] = name->second;
}

Gauges path_gauges(RunContext& context, const std::string& target) {
  const auto& watched = context.state<WatchedLinks>();
  if (!watched.servers.contains(target)) return {};
  const auto& [address, port] = watched.servers.at(target);
  Gauges gauges = {machine_cpu_gauge(), tcp_gauge(address, port)};
  if (watched.interfaces.contains(target))
    gauges.push_back(link_gauge(watched.interfaces.at(target)));
  return gauges;
}

void add_link_counters(std::vector<pb::Counter>& counters, RunContext& context,
                       const std::string& target) {
  const auto& interfaces = context.state<WatchedLinks>().interfaces;
  const auto link = interfaces.find(target);
  const auto totals = link == interfaces.end() ? std::nullopt : read_port_totals(link->second);
  if (!totals) return;
  const std::string scope = "link " + link->second;
  counters.push_back(
      make_counter("link_users_read_bytes", static_cast<double>(totals->received_bytes), scope));
  counters.push_back(
      make_counter("link_users_written_bytes", static_cast<double>(totals->sent_bytes), scope));
}

}  // namespace lockstep
