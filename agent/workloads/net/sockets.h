#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "proto/net.pb.h"

namespace lockstep {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  static SocketAddress local_of(int socket);
  static SocketAddress peer_of(int socket);
  // None if the name is unknown.
  static std::vector<SocketAddress> resolve(const std::string& name);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }
  // Both families keep it in the same place.
  uint16_t port() const { return ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port); }
  SocketAddress with_port(uint16_t port) const;
  SocketAddress without_port() const { return with_port(0); }
};

// "cannot OPERATION: strerror", without the remedies that suit files.
Error socket_error(std::string_view operation, int error_number = errno);

template <typename Value>
bool try_socket_option(int socket, int level, int name, const Value& value) {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

template <typename Value>
void set_socket_option(int socket, int level, int name, const Value& value) {
  if (!try_socket_option(socket, level, name, value)) throw socket_error("set a socket option");
}

// 0 where the socket has no such option.
int socket_option(int socket, int level, int name);

// Applies the run's buffer size and congestion control, or throws bad_input. TCP fixes its window
// scale in the handshake, so this comes before listening or connecting.
void tune_socket(int socket, const pb::OpenDataPort& settings);
// TCP's estimate of the round trip. It is 0 for UDP.
Nanos handshake_time(int socket);
// Makes calls block, but for no longer than the limit.
void block_for_at_most(int socket, Nanos limit);
// Whether a read would return at once, within the limit.
bool await_input(int descriptor, Nanos limit);
// Closing then discards unsent data, which would disturb the next round, and leaves no TIME_WAIT.
void reset_on_close(int socket);
// Binds to the address and leaves the choice of port to connect(), which has more to choose from.
void bind_source(int socket, const sockaddr* address, socklen_t size);

// This host's firewall or a full queue dropped a datagram, which is loss like any other.
constexpr bool was_dropped_here(int error_number) {
  return error_number == EPERM || error_number == ENOBUFS;
}

}  // namespace lockstep
