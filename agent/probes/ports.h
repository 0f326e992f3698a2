#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace lockstep {

// Totals since boot, for all users.
struct PortTotals {
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
};

// The interfaces of this network namespace, and one of them.
std::map<std::string, PortTotals> read_interfaces();
std::optional<PortTotals> read_port_totals(const std::string& interface);
// Every network and RDMA port in sight, loopback included. A byte may be counted more than once.
PortTotals read_all_port_totals(const std::filesystem::path& classes = "/sys/class");

enum class PortsInSight : uint8_t {
  kHardware,
  // As in a container, where the host's own ports carry its mounts unseen.
  kOnlyVirtual,
  kOnlyLoopback,
};
PortsInSight ports_in_sight(const std::filesystem::path& classes = "/sys/class");

}  // namespace lockstep
