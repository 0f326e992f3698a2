#include "agent/probes/rdma_devices.h"

#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "agent/probes/counter.h"
#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr const char* kRdmaClass = "/sys/class/infiniband";

struct RdmaCounterFile {
  const char* path;
  const char* name;
  double unit = 1;
};

// Files with one name are added up. Each driver has only some.
constexpr auto kRdmaCounterFiles = std::to_array<RdmaCounterFile>({
    {"counters/port_xmit_data", "rdma_sent_bytes", 4},
    {"counters/port_rcv_data", "rdma_received_bytes", 4},
    {"counters/port_xmit_packets", "rdma_sent_packets"},
    {"counters/port_rcv_packets", "rdma_received_packets"},
    {"counters/port_xmit_wait", "rdma_send_wait_ticks"},
    {"counters/port_xmit_discards", "rdma_discarded_packets"},
    {"counters/port_rcv_errors", "rdma_link_errors"},
    {"counters/symbol_error", "rdma_link_errors"},
    {"counters/link_error_recovery", "rdma_link_errors"},
    {"counters/link_downed", "rdma_link_errors"},
    // Soft-RoCE.
    {"hw_counters/sent_pkts", "rdma_sent_packets"},
    {"hw_counters/rcvd_pkts", "rdma_received_packets"},
    {"hw_counters/completer_retry_err", "rdma_retries"},
    {"hw_counters/out_of_seq_request", "rdma_out_of_sequence"},
    // mlx5.
    {"hw_counters/packet_seq_err", "rdma_retries"},
    {"hw_counters/local_ack_timeout_err", "rdma_retries"},
    {"hw_counters/implied_nak_seq_err", "rdma_retries"},
    {"hw_counters/roce_adp_retrans", "rdma_retries"},
    {"hw_counters/out_of_sequence", "rdma_out_of_sequence"},
    {"hw_counters/rp_cnp_handled", "rdma_congestion_notices"},
    // Broadcom's bnxt_re.
    {"hw_counters/tx_bytes", "rdma_sent_bytes"},
    {"hw_counters/rx_bytes", "rdma_received_bytes"},
    {"hw_counters/tx_pkts", "rdma_sent_packets"},
    {"hw_counters/rx_pkts", "rdma_received_packets"},
    {"hw_counters/to_retransmits", "rdma_retries"},
    {"hw_counters/seq_err_naks_rcvd", "rdma_retries"},
    // Intel's irdma, whose count of retries has had two names.
    {"hw_counters/ip4OutOctets", "rdma_sent_bytes"},
    {"hw_counters/ip6OutOctets", "rdma_sent_bytes"},
    {"hw_counters/ip4InOctets", "rdma_received_bytes"},
    {"hw_counters/ip6InOctets", "rdma_received_bytes"},
    {"hw_counters/ip4OutPkts", "rdma_sent_packets"},
    {"hw_counters/ip6OutPkts", "rdma_sent_packets"},
    {"hw_counters/ip4InPkts", "rdma_received_packets"},
    {"hw_counters/ip6InPkts", "rdma_received_packets"},
    {"hw_counters/tcpRetransSegs", "rdma_retries"},
    {"hw_counters/RetransSegs", "rdma_retries"},
    {"hw_counters/cnpHandled", "rdma_congestion_notices"},
});

}  // namespace

std::string rdma_device_directory(const std::string& device) {
  return std::string(kRdmaClass) + "/" + device;
}

std::string RdmaPortState::directory() const {
  return rdma_device_directory(device) + "/ports/" + std::to_string(number);
}

std::vector<RdmaPortState> read_rdma_ports() {
  std::vector<RdmaPortState> ports;
  for (const std::string& device : sysfs_names(kRdmaClass)) {
    for (const std::string& number : sysfs_names(rdma_device_directory(device) + "/ports")) {
      RdmaPortState& port = ports.emplace_back();
      port.device = device;
      port.number = std::strtoul(number.c_str(), nullptr, 10);
      const auto text = [&](const char* file) {
        return printable(read_kernel_file(port.directory() + file).value_or(""));
      };
      // "4: ACTIVE".
      const std::string state = text("/state");
      port.state = lower_case(state.substr(state.find(' ') + 1));
      port.link_layer = text("/link_layer");
      port.rate = text("/rate");
    }
  }
  return ports;
}

std::optional<unsigned> rdma_numa_node(const std::string& device) {
  if (!sysfs_names(kRdmaClass).contains(device)) return std::nullopt;
  const std::string node =
      read_kernel_file(rdma_device_directory(device) + "/device/numa_node").value_or("-1");
  return node.empty() || node.starts_with('-') ? std::nullopt
                                               : std::optional<unsigned>(std::stoul(node));
}

std::vector<uint32_t> read_partition_keys(const std::string& device, uint32_t number) {
  std::vector<uint32_t> keys;
  const std::string table =
      RdmaPortState{.device = device, .number = number}.directory() + "/pkeys/";
  while (const auto key = read_kernel_file(table + std::to_string(keys.size())))
    keys.push_back(std::strtoul(key->c_str(), nullptr, 16));
  return keys;
}

std::vector<pb::Counter> read_rdma_counters(const std::string& device, uint32_t number) {
  std::vector<pb::Counter> counters;
  // The name came from a controller, and becomes a path only if it is a device's.
  if (!sysfs_names(kRdmaClass).contains(device)) return counters;
  const RdmaPortState port{.device = device, .number = number};
  std::map<std::string, double> totals;
  std::set<std::string> standard;
  for (const RdmaCounterFile& file : kRdmaCounterFiles) {
    const bool is_standard = std::string_view(file.path).starts_with("counters/");
    // A driver may count the same in both folders.
    if (!is_standard && standard.contains(file.name)) continue;
    for (const uint64_t count : read_numbers(port.directory() + "/" + file.path)) {
      if (is_standard) standard.insert(file.name);
      totals[file.name] += static_cast<double>(count) * file.unit;
    }
  }
  for (const auto& [name, total] : totals) {
    counters.push_back(make_counter(name, total, printable(port.name())));
  }
  return counters;
}

}  // namespace lockstep
