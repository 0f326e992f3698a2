#include "agent/workloads/net/sockets.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <absl/time/time.h>
#include <algorithm>
#include <cstring>
#include <memory>
#include <system_error>

#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

// UDP has no automatic tuning, and its usual 208 KiB overflows when a receiver is briefly off its
// CPU. The kernel grants as much of this as its limit allows.
constexpr int kUdpReceiveBufferBytes = 4 * kMiB;

void set_socket_buffer(int socket, int name, uint32_t bytes, std::string_view limit) {
  set_socket_option(socket, SOL_SOCKET, name, bytes);
  // The kernel doubles the size for its own bookkeeping, and caps it without a word.
  const uint32_t granted = socket_option(socket, SOL_SOCKET, name) / 2;
  if (granted < bytes) {
    throw bad_input(fmt::format("socket buffers stop at {}; lower --buffer or raise net.core.{}",
                                format_bytes(granted), limit));
  }
}

void set_congestion_control(int socket, const std::string& name) {
  if (::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size()) == 0) return;
  throw bad_input(fmt::format(
      "congestion control '{}' is not available; use one of: {}", printable(name),
      read_kernel_file("/proc/sys/net/ipv4/tcp_allowed_congestion_control").value_or("reno")));
}

}  // namespace

SocketAddress SocketAddress::local_of(int socket) {
  SocketAddress address;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.size) < 0) {
    throw socket_error("find a socket's address");
  }
  return address;
}

SocketAddress SocketAddress::peer_of(int socket) {
  SocketAddress address;
  if (::getpeername(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.size) < 0) {
    throw socket_error("find the peer's address");
  }
  return address;
}

std::vector<SocketAddress> SocketAddress::resolve(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back(SocketAddress{.size = entry->ai_addrlen});
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  return addresses;
}

SocketAddress SocketAddress::with_port(uint16_t port) const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  SocketAddress address = *this;
  reinterpret_cast<sockaddr_in*>(&address.storage)->sin_port = htons(port);
  return address;
}

Error socket_error(std::string_view operation, int error_number) {
  return {ExitStatus::kFailed,
          fmt::format("cannot {}: {}", operation, std::generic_category().message(error_number)),
          error_number};
}

int socket_option(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(socket, level, name, &value, &size) == 0 ? value : 0;
}

void tune_socket(int socket, const pb::OpenDataPort& settings) {
  checked(::fcntl(socket, F_SETFD, FD_CLOEXEC), "set up a socket");
  const bool tcp = socket_option(socket, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
  if (settings.buffer_bytes() > 0) {
    set_socket_buffer(socket, SO_SNDBUF, settings.buffer_bytes(), "wmem_max");
    set_socket_buffer(socket, SO_RCVBUF, settings.buffer_bytes(), "rmem_max");
  } else if (!tcp) {
    set_socket_option(socket, SOL_SOCKET, SO_RCVBUF, kUdpReceiveBufferBytes);
  }
  if (tcp && !settings.congestion().empty()) set_congestion_control(socket, settings.congestion());
}

Nanos handshake_time(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return std::chrono::microseconds(info.tcpi_rtt);
}

void block_for_at_most(int socket, Nanos limit) {
  checked(::fcntl(socket, F_SETFL, 0), "set up a socket");
  const timeval time = absl::ToTimeval(absl::FromChrono(limit));
  set_socket_option(socket, SOL_SOCKET, SO_RCVTIMEO, time);
  set_socket_option(socket, SOL_SOCKET, SO_SNDTIMEO, time);
}

bool await_input(int descriptor, Nanos limit) {
  limit = std::max(limit, 0ns);
  const timespec time = absl::ToTimespec(absl::FromChrono(limit));
  pollfd watched{.fd = descriptor, .events = POLLIN};
  return ::ppoll(&watched, 1, &time, nullptr) > 0;
}

void reset_on_close(int socket) {
  set_socket_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

void bind_source(int socket, const sockaddr* address, socklen_t size) {
  try_socket_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
  if (::bind(socket, address, size) < 0) throw socket_error("send from the data address");
}

}  // namespace lockstep
