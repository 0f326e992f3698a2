#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

struct Address {
  // A name or a bare IP address.
  std::string host;
  std::optional<uint16_t> port;

  // "host:port" or "[v6]:port", with the agents' port where none was given.
  std::string with_port() const;
};

// Reads host, host:port, [v6], [v6]:port or a bare IPv6 address. Throws bad_input.
Address parse_address(std::string_view text);

bool is_ip_address(const std::string& host);
// "localhost", or an address of the loopback interface. It asks no resolver.
bool is_loopback(const std::string& host);
// An IPv4 or IPv6 address in digits, without its port. Empty for anything else.
std::string numeric_host(const sockaddr* address);

}  // namespace lockstep
