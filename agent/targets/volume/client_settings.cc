#include "agent/targets/volume/client_settings.h"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <array>

#include "agent/probes/gauges.h"
#include "agent/probes/kernel_text.h"
#include "common/address.h"
#include "common/descriptor.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

std::string interface_under(int socket) {
  sockaddr_storage local{};
  socklen_t size = sizeof local;
  auto* address = reinterpret_cast<sockaddr*>(&local);
  ifaddrs* all = nullptr;
  if (::getsockname(socket, address, &size) < 0 || ::getifaddrs(&all) < 0) return "";
  std::string name;
  for (const ifaddrs* one = all; one != nullptr && name.empty(); one = one->ifa_next) {
    if (numeric_host(one->ifa_addr) == numeric_host(address)) name = one->ifa_name;
  }
  ::freeifaddrs(all);
  return name;
}

// Asked through the socket, since /sys may show another network namespace.
void add_interface_settings(ClientSettings& settings, int socket) {
  const std::string name = interface_under(socket);
  if (name.empty()) return;
  settings["nic.name"] = name;
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  if (::ioctl(socket, SIOCGIFMTU, &request) == 0) {
    settings["nic.mtu"] = std::to_string(request.ifr_mtu);
  }
  const uint32_t megabits = link_speed_mbit(name);
  if (megabits == 0) return;
  settings["nic.speed_mbit"] = std::to_string(megabits);
  ethtool_cmd link{.cmd = ETHTOOL_GSET};
  request.ifr_data = reinterpret_cast<char*>(&link);
  if (::ioctl(socket, SIOCETHTOOL, &request) == 0)
    settings["nic.duplex"] = link.duplex == DUPLEX_HALF ? "half" : "full";
}

// Connecting a datagram socket picks the route, and sends nothing.
Descriptor socket_routed_to(const std::string& address, const std::string& port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), port == "0" ? "2049" : port.c_str(), &hints, &found) != 0)
    return {};
  Descriptor socket(::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) < 0) socket.reset();
  ::freeaddrinfo(found);
  return socket;
}

void add_socket_limits(ClientSettings& settings) {
  for (const std::string name :
       {"core/rmem_max", "core/wmem_max", "ipv4/tcp_rmem", "ipv4/tcp_wmem"}) {
    if (const auto limits = read_kernel_file("/proc/sys/net/" + name)) {
      settings["socket." + name.substr(name.find('/') + 1)] = join(split_words(*limits), " ");
    }
  }
}

}  // namespace

void add_client_settings(pb::MountFacts& facts, const Mount& nfs_mount) {
  static const std::map<std::string, std::string> kNamed = {
      {"vers", "nfs.version"}, {"proto", "nfs.transport"},   {"rsize", "nfs.rsize"},
      {"wsize", "nfs.wsize"},  {"nconnect", "nfs.nconnect"}, {"addr", "nfs.address"}};
  const size_t colon = nfs_mount.source.find(":/");
  ClientSettings settings = {{"nfs.server", nfs_mount.source.substr(0, colon)},
                             {"nfs.export", nfs_mount.source.substr(colon + 1)},
                             {"nfs.nconnect", "1"}};
  std::vector<std::string> others;
  for (const std::string& option : split(nfs_mount.options, ',')) {
    const std::string name = option.substr(0, option.find('='));
    if (const auto named = kNamed.find(name); named != kNamed.end()) {
      settings[named->second] = option.substr(option.find('=') + 1);
    } else if (name != "clientaddr" && !name.starts_with("mount")) {
      // Those two differ between clients that are set up alike.
      others.push_back(option);
    }
  }
  settings["nfs.options"] = join(others, ",");
  for (const uint64_t kib :
       read_numbers(fmt::format("/sys/class/bdi/{}:{}/read_ahead_kb", major(nfs_mount.device),
                                minor(nfs_mount.device)))) {
    settings["nfs.readahead"] = std::to_string(kib * kKiB);
  }
  add_client_settings(
      facts, settings,
      socket_routed_to(settings["nfs.address"], nfs_mount.option("port").value_or("0")).get());
}

void add_client_settings(pb::MountFacts& facts, ClientSettings settings, int socket) {
  add_interface_settings(settings, socket);
  add_socket_limits(settings);
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  if (::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) == 0) {
    facts.set_server_address(numeric_host(reinterpret_cast<sockaddr*>(&peer)));
    facts.set_server_port(ntohs(peer.sin6_port));
  }
  for (const auto& [name, value] : settings) (*facts.mutable_settings())[name] = printable(value);
}

}  // namespace lockstep
