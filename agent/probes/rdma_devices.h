#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/record.pb.h"

namespace lockstep {

// One port of an RDMA adapter, in the words of /sys/class/infiniband.
struct RdmaPortState {
  std::string device;
  uint32_t number = 0;
  // "active", "down", "init".
  std::string state;
  // "InfiniBand" or "Ethernet".
  std::string link_layer;
  // "100 Gb/sec (4X EDR)".
  std::string rate;

  bool is_active() const { return state == "active"; }
  std::string name() const { return device + ":" + std::to_string(number); }
  std::string directory() const;
};

std::string rdma_device_directory(const std::string& device);
std::vector<RdmaPortState> read_rdma_ports();
std::optional<unsigned> rdma_numa_node(const std::string& device);
// By index. An empty place holds 0.
std::vector<uint32_t> read_partition_keys(const std::string& device, uint32_t number);
// Those that the port's driver keeps, under names that are the same for every driver.
std::vector<pb::Counter> read_rdma_counters(const std::string& device, uint32_t number);

}  // namespace lockstep
