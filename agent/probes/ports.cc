#include "agent/probes/ports.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

uint64_t count_in(const std::filesystem::path& file) {
  const std::vector<uint64_t> numbers = read_numbers(file);
  return numbers.empty() ? 0 : numbers[0];
}

bool is_hardware_port(const std::filesystem::path& interface) {
  std::error_code ignored;
  return std::filesystem::exists(interface / "device", ignored);
}

// A bond counts again what its members carried, and a VLAN counts it once more.
bool repeats_other_ports(const std::filesystem::path& interface) {
  return !is_hardware_port(interface) &&
         std::ranges::any_of(entries_of(interface), [](const auto& entry) {
           return entry.filename().string().starts_with("lower_");
         });
}

// RDMA goes past the network stack's counters.
void add_rdma_ports(PortTotals& totals, const std::filesystem::path& classes) {
  constexpr uint64_t kWord = 4;
  for (const auto& adapter : entries_of(classes / "infiniband")) {
    for (const auto& port : entries_of(adapter / "ports")) {
      totals.received_bytes += (kWord * count_in(port / "counters/port_rcv_data")) +
                               count_in(port / "hw_counters/rx_bytes");
      totals.sent_bytes += (kWord * count_in(port / "counters/port_xmit_data")) +
                           count_in(port / "hw_counters/tx_bytes");
      // Intel's adapters.
      for (const std::string family : {"hw_counters/ip4", "hw_counters/ip6"}) {
        totals.received_bytes += count_in(port / (family + "InOctets"));
        totals.sent_bytes += count_in(port / (family + "OutOctets"));
      }
    }
  }
  // Slingshot's, each of which reads "COUNT@TIME".
  for (const auto& adapter : entries_of(classes / "cxi")) {
    const auto octets = [&](const char* name) {
      return std::strtoull(
          read_kernel_file(adapter / "device/telemetry" / name).value_or("").c_str(), nullptr, 10);
    };
    totals.received_bytes += octets("hni_sts_rx_ok_octets");
    totals.sent_bytes += octets("hni_sts_tx_ok_octets");
  }
}

}  // namespace

std::map<std::string, PortTotals> read_interfaces() {
  std::map<std::string, PortTotals> interfaces;
  for (const std::string& line : split(read_kernel_file("/proc/net/dev").value_or(""), '\n')) {
    const size_t colon = line.rfind(':');
    if (colon == std::string::npos) continue;
    const std::vector<std::string> counts = split_words(line.substr(colon + 1));
    if (counts.size() < 9) continue;
    interfaces[line.substr(0, colon)] = {std::stoull(counts[0]), std::stoull(counts[8])};
  }
  return interfaces;
}

std::optional<PortTotals> read_port_totals(const std::string& interface) {
  const auto interfaces = read_interfaces();
  const auto found = interfaces.find(interface);
  return found == interfaces.end() ? std::nullopt : std::optional(found->second);
}

PortTotals read_all_port_totals(const std::filesystem::path& classes) {
  auto interfaces = read_interfaces();
  // /sys may show the namespace that this one was made in, whose ports carry its mounts.
  for (const auto& port : entries_of(classes / "net")) {
    if (repeats_other_ports(port)) interfaces.erase(port.filename());
    if (!is_hardware_port(port) || interfaces.contains(port.filename())) continue;
    interfaces[port.filename()] = {count_in(port / "statistics/rx_bytes"),
                                   count_in(port / "statistics/tx_bytes")};
  }
  PortTotals totals;
  for (const auto& [name, port] : interfaces) {
    totals.received_bytes += port.received_bytes;
    totals.sent_bytes += port.sent_bytes;
  }
  add_rdma_ports(totals, classes);
  return totals;
}

PortsInSight ports_in_sight(const std::filesystem::path& classes) {
  // A pod may have a virtual function of an SR-IOV adapter, and still mount through the host's
  // port.
  const auto is_whole_port = [](const std::filesystem::path& port) {
    std::error_code ignored;
    return is_hardware_port(port) && !std::filesystem::exists(port / "device/physfn", ignored);
  };
  if (std::ranges::any_of(entries_of(classes / "net"), is_whole_port))
    return PortsInSight::kHardware;
  const bool linked = std::ranges::any_of(read_interfaces(), [](const auto& interface) {
    return interface.first != "lo" && interface.second.received_bytes > 0;
  });
  return linked ? PortsInSight::kOnlyVirtual : PortsInSight::kOnlyLoopback;
}

}  // namespace lockstep
