#include "agent/workloads/net/rdma_ports.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>

#include "agent/probes/kernel_text.h"
#include "agent/probes/rdma_devices.h"
#include "agent/workloads/net/interfaces.h"
#include "agent/workloads/net/verbs.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

struct GidEntry {
  uint32_t index = 0;
  std::string type;
  InterfaceAddress where;
  // The half that names an InfiniBand subnet.
  std::string prefix;
};

std::vector<GidEntry> read_gids(const RdmaPortState& port) {
  const std::vector<InterfaceAddress> addresses = list_interface_addresses();
  std::vector<GidEntry> gids;
  for (const std::string& index : sysfs_names(port.directory() + "/gids")) {
    const auto text = [&](const char* folder) {
      return read_kernel_file(fmt::format("{}/{}/{}", port.directory(), folder, index))
          .value_or("");
    };
    const std::string raw = text("gids");
    in6_addr gid{};
    if (::inet_pton(AF_INET6, raw.c_str(), &gid) != 1 || IN6_IS_ADDR_UNSPECIFIED(&gid)) continue;
    std::array<char, INET6_ADDRSTRLEN> address{};
    const bool v4 = IN6_IS_ADDR_V4MAPPED(&gid);
    ::inet_ntop(v4 ? AF_INET : AF_INET6, &gid.s6_addr[v4 ? 12 : 0], address.data(), address.size());
    GidEntry entry{.index = static_cast<uint32_t>(std::strtoul(index.c_str(), nullptr, 10)),
                   .type = text("gid_attrs/types"),
                   .where = {text("gid_attrs/ndevs"), address.data()},
                   .prefix = raw.substr(0, raw.size() / 2)};
    const auto known =
        std::ranges::find(addresses, entry.where.address, &InterfaceAddress::address);
    if (known != addresses.end()) entry.where.prefix_length = known->prefix_length;
    gids.push_back(std::move(entry));
  }
  return gids;
}

std::optional<GidEntry> choose_gid(const RdmaPortState& port, const pb::ListRdmaPorts& request) {
  std::vector<GidEntry> gids = read_gids(port);
  const bool by_network = port.link_layer != "InfiniBand" && !request.network().empty();
  std::erase_if(gids, [&](const GidEntry& gid) {
    return (request.has_gid_index() && gid.index != request.gid_index()) ||
           (by_network && !gid.where.is_in(request.network()));
  });
  if (gids.empty()) return std::nullopt;
  return std::ranges::min(gids, {}, [&](const GidEntry& gid) {
    const std::string& address = gid.where.address;
    return std::tuple(address.starts_with("fe80:"), gid.type != "RoCE v2",
                      address != request.address(), address.find(':') != std::string::npos,
                      gid.index);
  });
}

std::string fault_of(const RdmaPortState& port, bool has_gid) {
  if (!port.is_active()) {
    return fmt::format("RDMA port {} is {}; {}", port.name(),
                       port.state == "down" ? "down" : "not active but " + port.state,
                       port.state == "down" ? "check its cable, interface and switch port"
                                            : "check that a subnet manager runs");
  }
  if (!has_gid) {
    return fmt::format("RDMA port {} has no such GID; give it an address, or check --rdma-gid",
                       port.name());
  }
  try {
    open_rdma_device(port.device);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

pb::RdmaPort describe_port(const RdmaPortState& state, const std::optional<GidEntry>& gid) {
  pb::RdmaPort port;
  port.set_device(printable(state.device));
  port.set_number(state.number);
  port.set_fault(printable(fault_of(state, gid.has_value())));
  port.set_infiniband(state.link_layer == "InfiniBand");
  port.set_rate(state.rate);
  port.set_bytes_per_s(std::strtod(state.rate.c_str(), nullptr) * 1e9 / 8);
  if (!gid) return port;
  port.set_gid_index(gid->index);
  port.set_gid(gid->where.address);
  port.set_gid_type(port.infiniband() ? "InfiniBand" : printable(gid->type));
  port.set_subnet(port.infiniband() ? gid->prefix : gid->where.subnet());
  return port;
}

std::vector<RdmaPortState> ports_asked_for(const pb::ListRdmaPorts& request) {
  std::vector<RdmaPortState> ports = read_rdma_ports();
  if (ports.empty()) {
    throw bad_input(
        "this host has no RDMA device; load the adapter's driver, or use --protocol tcp");
  }
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const RdmaPortState& port : ports) names.push_back(port.name());
  std::erase_if(ports, [&](const RdmaPortState& port) {
    return !request.devices().empty() && std::ranges::count(request.devices(), port.device) == 0 &&
           std::ranges::count(request.devices(), port.name()) == 0;
  });
  if (!ports.empty()) return ports;
  throw bad_input(printable(fmt::format(
      "no RDMA device is named {}; give --rdma-device one that this host has: {}",
      join({request.devices().begin(), request.devices().end()}, " or "), join(names, ", "))));
}

}  // namespace

pb::RdmaPorts list_rdma_ports(const pb::ListRdmaPorts& request, RunContext& /*context*/) {
  verbs();
  pb::RdmaPorts roce;
  pb::RdmaPorts all;
  for (const RdmaPortState& state : ports_asked_for(request)) {
    const std::optional<GidEntry> gid = choose_gid(state, request);
    const pb::RdmaPort port = describe_port(state, gid);
    if (!request.network().empty() && !gid && !request.has_gid_index()) continue;
    *all.add_ports() = port;
    if (!port.infiniband()) *roce.add_ports() = port;
  }
  // An InfiniBand port has no IP address to go by.
  if (!request.network().empty() && !roce.ports().empty()) all = roce;
  if (all.ports().empty()) {
    throw bad_input(fmt::format("no RDMA port has an address in '{}'; choose another --network",
                                printable(request.network())));
  }
  const auto is_usable = [](const pb::RdmaPort& port) { return port.fault().empty(); };
  if (std::ranges::none_of(all.ports(), is_usable)) throw bad_input(all.ports(0).fault());
  return all;
}

}  // namespace lockstep
