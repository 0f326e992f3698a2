#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "agent/probes/gauges.h"
#include "agent/probes/netlink.h"

namespace lockstep {
namespace {

// Places in the kernel's struct tcp_info, which the C library's copy of it ends before.
enum TcpField : uint8_t {
  kSegmentBytes = 16,
  kReceiveWindow = 64,
  kSmoothedRoundTripUs = 68,
  kAcknowledgedBytes = 120,
  kReceivedBytes = 128,
  kShortestRoundTripUs = 148,
  kBusyUs = 168,
  kReceiverLimitedUs = 176,
  kSenderLimitedUs = 184,
};

double growth_of(const TcpHistory& connection, TcpField field) {
  return static_cast<double>(value_in<uint64_t>(connection.after, field) -
                             value_in<uint64_t>(connection.before, field));
}

double traffic_of(const TcpHistory& connection) {
  return growth_of(connection, kAcknowledgedBytes) + growth_of(connection, kReceivedBytes);
}

// Each connection's struct tcp_info, by the kernel's number for it. This needs no privilege.
std::map<uint64_t, std::string> read_connections(const std::string& address, uint16_t port) {
  std::map<uint64_t, std::string> connections;
  for (const uint8_t family : {AF_INET, AF_INET6}) {
    std::array<uint32_t, 4> peer{};
    if (!address.empty() && ::inet_pton(family, address.c_str(), peer.data()) != 1) continue;
    inet_diag_req_v2 request{.sdiag_family = family,
                             .sdiag_protocol = IPPROTO_TCP,
                             .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                             .idiag_states = 1 << TCP_ESTABLISHED};
    (address.empty() ? request.id.idiag_sport : request.id.idiag_dport) = htons(port);
    for (const std::string_view reply :
         ask_kernel(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, bytes_of(request))) {
      const auto socket = value_in<inet_diag_msg>(reply);
      if (!address.empty() && !std::ranges::equal(peer, socket.id.idiag_dst)) continue;
      connections[value_in<uint64_t>(bytes_of(socket.id.idiag_cookie))] =
          attributes_in(reply.substr(sizeof socket))[INET_DIAG_INFO];
    }
  }
  return connections;
}

}  // namespace

void add_tcp_signals(std::span<const TcpHistory> connections, double seconds, Signals& signals) {
  constexpr double kLeastShareOfBusiest = 0.1;
  double most = 0;
  for (const TcpHistory& connection : connections) most = std::max(most, traffic_of(connection));
  Signals sums;
  double count = 0;
  for (const TcpHistory& connection : connections) {
    if (most == 0 || traffic_of(connection) < kLeastShareOfBusiest * most) continue;
    const auto latest = [&](TcpField field) -> double {
      return value_in<uint32_t>(connection.after, field);
    };
    ++count;
    sums["round_trip_ns"] += latest(kShortestRoundTripUs) * 1e3;
    sums["loaded_round_trip_ns"] += latest(kSmoothedRoundTripUs) * 1e3;
    sums["segment_bytes"] += latest(kSegmentBytes);
    sums["sending_share"] += growth_of(connection, kBusyUs) / 1e6 / seconds;
    sums["receiver_limited_share"] += growth_of(connection, kReceiverLimitedUs) / 1e6 / seconds;
    sums["sender_limited_share"] += growth_of(connection, kSenderLimitedUs) / 1e6 / seconds;
    sums["receive_window_bytes"] += latest(kReceiveWindow);
    sums["receive_window_share"] += growth_of(connection, kReceivedBytes) / seconds *
                                    (latest(kShortestRoundTripUs) / 1e6) /
                                    std::max(latest(kReceiveWindow), 1.0);
  }
  for (const auto& [name, sum] : sums) signals[name] = sum / count;
  if (count > 0) signals["connections"] = count;
}

Gauge tcp_gauge(const std::string& address, uint16_t port) {
  // Listing them takes milliseconds, and they are idle until the start.
  return [address, port, before = read_connections(address, port)]() -> Reading {
    return [address, port, before](double seconds, Signals& signals) {
      std::vector<TcpHistory> connections;
      for (const auto& [number, after] : read_connections(address, port))
        connections.push_back({before.contains(number) ? before.at(number) : "", after});
      add_tcp_signals(connections, seconds, signals);
    };
  };
}

}  // namespace lockstep
