#include "agent/workloads/net/interfaces.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "common/address.h"
#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

// The address as a string of '0' and '1'; empty if it is none.
std::string address_bits(const std::string& text) {
  const bool v6 = text.find(':') != std::string::npos;
  std::array<uint8_t, sizeof(in6_addr)> bytes{};
  if (::inet_pton(v6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) != 1) return {};
  std::string bits;
  for (size_t i = 0; i < (v6 ? sizeof(in6_addr) : sizeof(in_addr)); ++i) {
    bits += fmt::format("{:08b}", bytes[i]);
  }
  return bits;
}

}  // namespace

std::string InterfaceAddress::subnet() const {
  return address_bits(address).substr(0, prefix_length);
}

bool InterfaceAddress::is_in(const std::string& network) const {
  const size_t slash = network.find('/');
  const std::string wanted = address_bits(network.substr(0, slash));
  const std::string own = address_bits(address);
  if (slash == std::string::npos) return interface == network || wanted == own;
  size_t length = 0;
  const char* end = network.data() + network.size();
  const auto [stop, error] = std::from_chars(network.data() + slash + 1, end, length);
  if (wanted.empty() || error != std::errc() || stop != end || length > wanted.size()) {
    throw bad_input(fmt::format("'{}' is not a subnet; write it as 10.1.0.0/16 or fd00::/8",
                                printable(network)));
  }
  return own.size() == wanted.size() && own.starts_with(wanted.substr(0, length));
}

std::vector<InterfaceAddress> list_interface_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    const std::string text = numeric_host(entry->ifa_addr);
    if (text.empty() || text.starts_with("fe80:")) continue;
    const std::string mask =
        entry->ifa_netmask == nullptr ? "" : address_bits(numeric_host(entry->ifa_netmask));
    addresses.push_back(
        {entry->ifa_name, text, static_cast<size_t>(std::ranges::count(mask, '1'))});
  }
  return addresses;
}

InterfaceAddress choose_address(const std::vector<InterfaceAddress>& addresses,
                                const std::string& network) {
  std::vector<InterfaceAddress> matches;
  std::vector<std::string> others;
  for (const InterfaceAddress& candidate : addresses) {
    if (candidate.is_in(network)) matches.push_back(candidate);
    others.push_back(candidate.interface + " " + candidate.address);
  }
  if (matches.empty()) {
    throw bad_input(fmt::format("no address is in '{}'; give --network one that this host has: {}",
                                printable(network), printable(join(others, ", "))));
  }
  const auto rank = [](const InterfaceAddress& match) {
    return std::pair(match.interface == "lo", match.address.find(':') != std::string::npos);
  };
  return std::ranges::min(matches, {}, rank);
}

}  // namespace lockstep
