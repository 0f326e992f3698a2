#include "agent/workloads/net/prober.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "agent/workloads/net/greeting.h"

namespace lockstep {

Prober::Prober(const DataPort& own, const SocketAddress& peer, uint32_t peer_host)
    : own_(own),
      peer_host_(peer_host),
      socket_(::socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (!socket_) throw socket_error("open a socket");
  own.bind_to_interface(socket());
  if (!own.address().empty()) bind_source(socket(), own.source().get(), own.source().size);
  if (::connect(socket(), peer.get(), peer.size) < 0) throw socket_error("connect");
}

void Prober::send(uint64_t stamp, std::span<char> room) const {
  const Greeting call{Greeting::Kind::kCall, peer_host_, kProbeFlow};
  std::ranges::copy(write_greeting(call, own_.settings().token()), room.begin());
  std::memcpy(&room[kGreetingBytes], &stamp, sizeof stamp);
  // An ICMP error about an earlier probe would fail this one.
  socket_option(socket(), SOL_SOCKET, SO_ERROR);
  ::send(socket(), room.data(), room.size(), 0);
}

std::optional<uint64_t> Prober::receive() const {
  const Greeting answer{Greeting::Kind::kAnswer, peer_host_, kProbeFlow};
  std::array<char, kProbeBytes> bytes{};
  for (ssize_t size = 0; (size = ::recv(socket(), bytes.data(), bytes.size(), 0)) >= 0;) {
    if (size == kProbeBytes &&
        parse_greeting({bytes.data(), kGreetingBytes}, own_.settings().token()) == answer) {
      uint64_t stamp = 0;
      std::memcpy(&stamp, &bytes[kGreetingBytes], sizeof stamp);
      return stamp;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
