#include "controller/fleet/host_collector.h"

#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/fleet/host_pattern.h"
#include "controller/fleet/node_set.h"

namespace lockstep {
namespace {

// Batch systems name a host once for each of its cores.
constexpr size_t kMostHostMentions = 1'000'000;
constexpr size_t kMostSettingBytes = 32 * kMiB;
constexpr size_t kBytesToHoldALabel = 64;
constexpr std::string_view kDnsPrefix = "dns:";

// Every address of a name, as hosts of their own.
std::vector<std::string> resolve_every_address(const Address& service) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(service.host.c_str(), nullptr, &hints, &found); error != 0) {
    throw failure(fmt::format("cannot look up {}: {}; check the name and that its agents are up",
                              service.host, ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  // A host with both kinds of address must count once, so IPv6 is used only where it is alone.
  std::map<int, std::set<std::string>> by_family;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const Address address{.host = numeric_host(entry->ai_addr), .port = service.port};
    by_family[entry->ai_family].insert(service.port ? address.with_port() : address.host);
  }
  const auto& names = by_family[by_family.contains(AF_INET) ? AF_INET : AF_INET6];
  return {names.begin(), names.end()};
}

bool is_login_name(std::string_view name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '@';
  });
}

size_t bytes_of_settings(const HostSpec& host) {
  size_t bytes = host.directory.size() + host.data_address.size() + host.agent_program.size() +
                 host.login.size();
  for (const auto& [key, label] : host.labels)
    bytes += key.size() + label.size() + kBytesToHoldALabel;
  return bytes;
}

void check_host_limits(size_t hosts, size_t setting_bytes) {
  if (hosts > kMaxHosts) {
    throw bad_input("that is more than 100,000 hosts; check the ranges, or run them in parts");
  }
  if (setting_bytes > kMostSettingBytes) {
    throw bad_input(
        fmt::format("the labels and settings of all hosts come to over {}, the limit; use fewer or "
                    "shorter ones",
                    format_bytes(kMostSettingBytes)));
  }
}

}  // namespace

std::vector<std::string> names_of_pattern(const std::string& pattern) {
  if (pattern.starts_with('@')) return expand_node_set(pattern);
  const bool by_dns =
      lower_case(pattern).starts_with(kDnsPrefix) &&
      pattern.find_first_not_of("0123456789", kDnsPrefix.size()) != std::string::npos;
  if (by_dns) return resolve_every_address(parse_address(pattern.substr(kDnsPrefix.size())));
  return expand_host_pattern(pattern);
}

HostSpec host_named(const std::string& name, HostSpec settings) {
  HostSpec host = std::move(settings);
  host.name = name;
  const size_t at = name.rfind('@');
  const bool has_login = at != std::string::npos && is_login_name(name.substr(0, at));
  if (has_login) host.login = name.substr(0, at);
  host.address = parse_address(has_login ? name.substr(at + 1) : name);
  if (host.address.port == 0) {
    throw bad_input(fmt::format("'{}' has port 0; give the port that its agent listens on", name));
  }
  return host;
}

void HostCollector::reserve(const std::string& pattern, const HostSpec& settings) {
  const size_t names = pattern.starts_with('@') ? 1 : count_host_pattern(pattern);
  if (patterns_.insert(pattern).second) reserved_hosts_ += names;
  reserved_mentions_ += names;
  reserved_bytes_ += names * bytes_of_settings(settings);
  check_host_limits(reserved_hosts_, reserved_bytes_);
  if (reserved_mentions_ > kMostHostMentions) {
    throw bad_input("hosts are named over a million times; name each once, with threads=N");
  }
}

HostSpec* HostCollector::add(const HostSpec& host) {
  // Machines behind forwarded ports share an address.
  const auto [entry, is_new] = places_.emplace(
      fmt::format("{} {}", lower_case(host.address.with_port()), host.ssh_port.value_or(22)),
      hosts_.size());
  if (!is_new) return &hosts_[entry->second];
  hosts_.push_back(host);
  added_bytes_ += bytes_of_settings(host);
  check_host_limits(hosts_.size(), added_bytes_);
  return nullptr;
}

std::vector<HostSpec> HostCollector::take(std::string_view origin) {
  if (hosts_.empty()) {
    throw bad_input(fmt::format("{} names no host; give at least one, such as node1", origin));
  }
  return std::move(hosts_);
}

}  // namespace lockstep
