#include "agent/workloads/net/network_links.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string_view>

#include "agent/probes/netlink.h"
#include "agent/workloads/net/sockets.h"
#include "common/text.h"

namespace lockstep {
namespace {

std::string ip_bytes(const SocketAddress& address) {
  if (address.family() == AF_INET) {
    return bytes_of(reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr);
  }
  return bytes_of(reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr);
}

}  // namespace

std::vector<NetworkLink> list_links() {
  std::vector<NetworkLink> links;
  for (const std::string_view reply :
       ask_kernel(NETLINK_ROUTE, RTM_GETLINK, NLM_F_DUMP, bytes_of(ifinfomsg{}))) {
    const auto header = value_in<ifinfomsg>(reply);
    auto attributes = attributes_in(reply.substr(sizeof header));
    const auto counters = value_in<rtnl_link_stats64>(attributes[IFLA_STATS64]);
    links.push_back({.index = static_cast<uint32_t>(header.ifi_index),
                     .name = text_in(attributes[IFLA_IFNAME]),
                     .kind = text_in(attributes_in(attributes[IFLA_LINKINFO])[IFLA_INFO_KIND]),
                     .loopback = (header.ifi_flags & IFF_LOOPBACK) != 0,
                     .mtu = value_in<uint32_t>(attributes[IFLA_MTU]),
                     .master = value_in<uint32_t>(attributes[IFLA_MASTER]),
                     .sent_bytes = counters.tx_bytes,
                     .received_bytes = counters.rx_bytes});
  }
  return links;
}

std::optional<uint32_t> outgoing_link(int socket) {
  const SocketAddress peer = SocketAddress::peer_of(socket);
  const auto bits = static_cast<uint8_t>(8 * ip_bytes(peer).size());
  std::string request = bytes_of(rtmsg{.rtm_family = static_cast<uint8_t>(peer.family()),
                                       .rtm_dst_len = bits,
                                       .rtm_src_len = bits}) +
                        attribute(RTA_DST, ip_bytes(peer)) +
                        attribute(RTA_SRC, ip_bytes(SocketAddress::local_of(socket)));
  std::array<char, IF_NAMESIZE> bound{};
  socklen_t size = bound.size();
  if (::getsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, bound.data(), &size) == 0 && size > 0) {
    request += attribute(RTA_OIF, bytes_of(::if_nametoindex(bound.data())));
  }
  const std::vector<std::string> replies = ask_kernel(NETLINK_ROUTE, RTM_GETROUTE, 0, request);
  if (replies.empty()) return std::nullopt;
  return value_in<uint32_t>(
      attributes_in(std::string_view(replies.front()).substr(sizeof(rtmsg)))[RTA_OIF]);
}

std::vector<pb::InterfaceTraffic> traffic_between(const std::vector<NetworkLink>& before,
                                                  const std::vector<NetworkLink>& after) {
  std::map<uint32_t, const NetworkLink*> earlier;
  for (const NetworkLink& link : before) earlier[link.index] = &link;
  std::vector<pb::InterfaceTraffic> all;
  for (const NetworkLink& link : after) {
    if (!earlier.contains(link.index)) continue;
    const NetworkLink& then = *earlier[link.index];
    pb::InterfaceTraffic traffic;
    traffic.set_name(printable(link.name));
    traffic.set_loopback(link.loopback);
    traffic.set_sent_bytes(link.sent_bytes - std::min(link.sent_bytes, then.sent_bytes));
    traffic.set_received_bytes(link.received_bytes -
                               std::min(link.received_bytes, then.received_bytes));
    if (const auto master = earlier.find(link.master);
        master != earlier.end() &&
        (master->second->kind == "bond" || master->second->kind == "team")) {
      traffic.set_bond(printable(master->second->name));
    }
    if (traffic.sent_bytes() + traffic.received_bytes() > 0 || !traffic.bond().empty()) {
      all.push_back(std::move(traffic));
    }
  }
  return all;
}

}  // namespace lockstep
