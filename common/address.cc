#include "common/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <netdb.h>
#include <algorithm>
#include <array>
#include <charconv>

#include "common/error.h"
#include "common/text.h"
#include "common/version.h"

namespace lockstep {
namespace {

bool is_host_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  return !name.empty() && name.size() <= 253 && name[0] != '-' &&
         std::ranges::all_of(name, allowed);
}

bool is_ipv6_address(const std::string& text) {
  const size_t zone = text.find('%');
  in6_addr ignored{};
  return text.find('\0') == std::string::npos &&
         ::inet_pton(AF_INET6, text.substr(0, zone).c_str(), &ignored) == 1 &&
         (zone == std::string::npos || is_host_name(text.substr(zone + 1)));
}

std::optional<uint16_t> read_port(std::string_view digits) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return port;
}

}  // namespace

std::string Address::with_port() const {
  const bool bracketed = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", bracketed ? "[" + host + "]" : host,
                     port.value_or(kDefaultAgentPort));
}

Address parse_address(std::string_view text) {
  if (is_ipv6_address(std::string(text))) return {.host = std::string(text)};
  Address address;
  std::string_view host = text;
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    address.port = read_port(text.substr(colon + 1));
    if (!address.port) {
      throw bad_input(fmt::format("'{}' has no valid port; give one up to 65535, as in node1:7440",
                                  text.substr(0, 80)));
    }
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  address.host = bracketed ? host.substr(1, host.size() - 2) : host;
  if (bracketed ? !is_ipv6_address(address.host) : !is_host_name(address.host)) {
    throw bad_input(fmt::format("'{}' is not a host; write it like node1, 10.0.0.1:7440 or [::1]",
                                text.substr(0, 80)));
  }
  return address;
}

bool is_ip_address(const std::string& host) {
  in6_addr bytes{};
  return ::inet_pton(AF_INET, host.c_str(), &bytes) == 1 ||
         ::inet_pton(AF_INET6, host.substr(0, host.find('%')).c_str(), &bytes) == 1;
}

bool is_loopback(const std::string& host) {
  if (in6_addr v6{}; ::inet_pton(AF_INET6, host.c_str(), &v6) == 1)
    return IN6_IS_ADDR_LOOPBACK(&v6);
  if (in_addr v4{}; ::inet_pton(AF_INET, host.c_str(), &v4) == 1) return host.starts_with("127.");
  return lower_case(host) == "localhost";
}

std::string numeric_host(const sockaddr* address) {
  if (address == nullptr) return "";
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace lockstep
