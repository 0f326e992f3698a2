#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct InterfaceAddress {
  std::string interface;
  std::string address;
  size_t prefix_length = 0;

  // Equal for the addresses of one subnet.
  std::string subnet() const;
  // `network` is an interface, a subnet or an address.
  bool is_in(const std::string& network) const;
};

// The addresses of the interfaces that are up. IPv6 link-local ones are left out, since they mean
// nothing to another host without its own interface's name.
std::vector<InterfaceAddress> list_interface_addresses();

// The best address on that interface ("eth1") or in that subnet ("10.1.0.0/16", "fd00::/8"):
// loopback comes last, and IPv4 before IPv6. Throws bad_input if there is none.
InterfaceAddress choose_address(const std::vector<InterfaceAddress>& addresses,
                                const std::string& network);

}  // namespace lockstep
