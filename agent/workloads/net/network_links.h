#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/net.pb.h"

namespace lockstep {

// An interface of this process's network namespace, which /sys may not be showing.
struct NetworkLink {
  uint32_t index = 0;
  std::string name;
  // "bond", "dummy"; empty for hardware.
  std::string kind;
  bool loopback = false;
  uint32_t mtu = 0;
  // The index of its bond or bridge.
  uint32_t master = 0;
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
};

std::vector<NetworkLink> list_links();
// The index of the interface that a connected socket's packets leave by.
std::optional<uint32_t> outgoing_link(int socket);

std::vector<pb::InterfaceTraffic> traffic_between(const std::vector<NetworkLink>& before,
                                                  const std::vector<NetworkLink>& after);

}  // namespace lockstep
