#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "agent/workloads/net/data_port.h"
#include "agent/workloads/net/sockets.h"

namespace lockstep {

// Sends single datagrams that a peer's data port answers, with no flow between the two.
class Prober {
 public:
  // Throws if there is no route.
  Prober(const DataPort& own, const SocketAddress& peer, uint32_t peer_host);

  int socket() const { return socket_.get(); }
  // Sends all of `room`, which must hold kProbeBytes. A probe that cannot be sent is lost.
  void send(uint64_t stamp, std::span<char> room) const;
  // The stamp of an answer that has come, without waiting for one.
  std::optional<uint64_t> receive() const;

 private:
  const DataPort& own_;
  uint32_t peer_host_;
  Descriptor socket_;
};

}  // namespace lockstep
