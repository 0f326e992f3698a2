#include <linux/ethtool.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "agent/probes/gauges.h"
#include "agent/probes/netlink.h"
#include "agent/probes/ports.h"
#include "common/descriptor.h"

namespace lockstep {
namespace {

// Through a socket, since /sys may show another network namespace.
bool ask_adapter(const std::string& interface, void* command) {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return ::ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
}

ethtool_drvinfo driver_of(const std::string& interface) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ask_adapter(interface, &driver);
  return driver;
}

// The packets that Amazon's adapter has held back or dropped, for want of an allowance.
double allowances_exceeded(const std::string& interface) {
  const ethtool_drvinfo driver = driver_of(interface);
  if (std::string_view(driver.driver) != "ena") return 0;
  // Each answer follows its command, and the kernel decides its length.
  const size_t room = (driver.n_stats + size_t{1024}) * ETH_GSTRING_LEN;
  std::string names =
      bytes_of(std::array<uint32_t, 3>{ETHTOOL_GSTRINGS, ETH_SS_STATS, driver.n_stats}) +
      std::string(room, 0);
  std::string counts =
      bytes_of(std::array<uint32_t, 2>{ETHTOOL_GSTATS, driver.n_stats}) + std::string(room, 0);
  if (!ask_adapter(interface, names.data()) || !ask_adapter(interface, counts.data())) return 0;
  double exceeded = 0;
  for (size_t place = 0; place < driver.n_stats; ++place) {
    const std::string name = text_in(names.substr(12 + (place * ETH_GSTRING_LEN), ETH_GSTRING_LEN));
    if (name.ends_with("_allowance_exceeded") && !name.starts_with("linklocal"))
      exceeded += static_cast<double>(value_in<uint64_t>(counts, 8 + (place * 8)));
  }
  return exceeded;
}

// The rate of a token bucket on all that the interface sends; 0 if there is none.
double shaped_bytes_per_s(const std::string& interface) {
  constexpr int kRate64 = 4;
  const auto index = static_cast<int>(::if_nametoindex(interface.c_str()));
  for (const std::string_view reply :
       ask_kernel(NETLINK_ROUTE, RTM_GETQDISC, NLM_F_DUMP, bytes_of(tcmsg{}))) {
    const auto header = value_in<tcmsg>(reply);
    auto attributes = attributes_in(reply.substr(sizeof header));
    if (header.tcm_ifindex != index || header.tcm_parent != TC_H_ROOT ||
        text_in(attributes[TCA_KIND]) != "tbf")
      continue;
    auto options = attributes_in(attributes[TCA_OPTIONS]);
    return static_cast<double>(
        std::max<uint64_t>(value_in<uint64_t>(options[kRate64]),
                           value_in<tc_tbf_qopt>(options[TCA_TBF_PARMS]).rate.rate));
  }
  return 0;
}

void add_link_signals(const std::string& interface, double bytes_per_s, Signals& signals) {
  double capacity = link_speed_mbit(interface) * 1e6 / 8;
  if (const double shaped = shaped_bytes_per_s(interface); shaped > 0)
    capacity = capacity > 0 ? std::min(capacity, shaped) : shaped;
  if (capacity == 0) return;
  signals["link_bytes_per_s"] = capacity;
  signals["link_share"] = bytes_per_s / capacity;
}

}  // namespace

uint32_t link_speed_mbit(const std::string& interface) {
  // These say 10 Gbit/s or 10 Mbit/s, whatever they carry.
  const std::string driver = driver_of(interface).driver;
  ethtool_cmd link{.cmd = ETHTOOL_GSET};
  if (driver == "veth" || driver == "tun" || driver == "bridge" || !ask_adapter(interface, &link))
    return 0;
  return std::max(static_cast<int32_t>(ethtool_cmd_speed(&link)), 0);
}

Gauge link_gauge(const std::string& interface) {
  const auto is_wanted = [interface](const std::string& name) {
    return interface.empty() ? name != "lo" : name == interface;
  };
  std::vector<std::string> metered;
  for (const auto& [name, totals] : read_interfaces()) {
    if (is_wanted(name) && std::string_view(driver_of(name).driver) == "ena")
      metered.push_back(name);
  }
  const auto exceeded = [metered] {
    double all = 0;
    for (const std::string& name : metered) all += allowances_exceeded(name);
    return all;
  };
  return [is_wanted, exceeded]() -> Reading {
    return [is_wanted, exceeded, before = read_interfaces(), exceeded_before = exceeded()](
               double seconds, Signals& signals) {
      std::pair<uint64_t, std::string> busiest;
      for (const auto& [name, totals] : read_interfaces()) {
        if (!is_wanted(name) || !before.contains(name)) continue;
        busiest =
            std::max(busiest, {std::max(totals.received_bytes - before.at(name).received_bytes,
                                        totals.sent_bytes - before.at(name).sent_bytes),
                               name});
      }
      if (busiest.first == 0) return;
      add_link_signals(busiest.second, static_cast<double>(busiest.first) / seconds, signals);
      signals["allowance_exceeded_per_s"] = (exceeded() - exceeded_before) / seconds;
    };
  };
}

}  // namespace lockstep
