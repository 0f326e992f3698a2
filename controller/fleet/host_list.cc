#include "controller/fleet/host_list.h"

#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <tuple>
#include <unordered_map>

#include "common/error.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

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
    std::array<char, NI_MAXHOST> text{};
    if (::getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) != 0) {
      continue;
    }
    const Address address{.host = text.data(), .port = service.port};
    by_family[entry->ai_family].insert(service.port ? address.with_port() : address.host);
  }
  const auto& names = by_family[by_family.contains(AF_INET) ? AF_INET : AF_INET6];
  return {names.begin(), names.end()};
}

std::vector<std::string> names_of_pattern(const std::string& pattern) {
  const bool by_dns =
      lower_case(pattern).starts_with(kDnsPrefix) &&
      pattern.find_first_not_of("0123456789", kDnsPrefix.size()) != std::string::npos;
  if (by_dns) return resolve_every_address(parse_address(pattern.substr(kDnsPrefix.size())));
  return expand_host_pattern(pattern);
}

bool is_login_name(std::string_view name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '@';
  });
}

HostSpec host_named(const std::string& name, HostSpec host) {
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

// Keeps hosts in the order written, each once.
class HostCollector {
 public:
  // Called for every pattern before any is added, so that a huge list costs nothing.
  void reserve(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) reserved_ += count_host_pattern(pattern);
    if (reserved_ > kMaxHosts) {
      throw bad_input("that is more than 100,000 hosts; check the ranges, or run them in parts");
    }
  }

  // The earlier entry for this agent, if there is one; otherwise the host is added.
  HostSpec* add(const HostSpec& host) {
    const auto [entry, is_new] =
        places_.emplace(lower_case(host.address.with_port()), hosts_.size());
    if (!is_new) return &hosts_[entry->second];
    hosts_.push_back(host);
    return nullptr;
  }

  std::vector<HostSpec> take(std::string_view origin) {
    if (hosts_.empty()) {
      throw bad_input(fmt::format("{} names no host; give at least one, such as node1", origin));
    }
    return std::move(hosts_);
  }

 private:
  size_t reserved_ = 0;
  std::vector<HostSpec> hosts_;
  std::unordered_map<std::string, size_t> places_;
};

// MPI, PBS and IOzone files name a host once for each of its workers.
void merge_repeated_host(HostSpec& first, const HostSpec& again) {
  const auto settings = [](const HostSpec& host) {
    return std::tie(host.directory, host.data_address, host.labels, host.login, host.agent_program);
  };
  if (settings(first) != settings(again)) {
    throw bad_input(
        fmt::format("{} is listed again with other settings; keep one line for it", again.name));
  }
  first.threads = first.threads.value_or(1) + again.threads.value_or(1);
  if (first.threads > kMaxThreads) {
    throw bad_input(
        fmt::format("{} has more than {} workers in all; list fewer", again.name, kMaxThreads));
  }
}

std::vector<std::string> host_file_lines(std::string_view text, std::string_view origin) {
  if (text.find('\0') != std::string_view::npos) {
    throw bad_input(fmt::format("{} is UTF-16 or not text; save it as UTF-8", origin));
  }
  std::vector<std::string> lines(1);
  while (!text.empty()) {
    size_t used = 1;
    if (text.starts_with("\xEF\xBB\xBF")) {
      used = 3;
    } else if (text.starts_with("\xC2\xA0")) {  // A no-break space, pasted from a page.
      used = 2;
      lines.back() += ' ';
    } else if (text[0] == '\n' || text[0] == '\r') {
      used = text.starts_with("\r\n") ? 2 : 1;
      lines.emplace_back();
    } else {
      lines.back() += text[0];
    }
    text.remove_prefix(used);
  }
  return lines;
}

template <typename Visit>
void for_each_host_line(const std::vector<std::string>& lines, std::string_view origin,
                        Visit visit) {
  for (size_t index = 0; index < lines.size(); ++index) {
    try {
      visit(parse_host_line(lines[index]));
    } catch (const Error& error) {
      throw Error(error.status(), fmt::format("{}, line {}: {}", origin, index + 1, error.what()));
    }
  }
}

}  // namespace

std::vector<HostSpec> parse_host_list(std::string_view text) {
  const std::vector<std::string> patterns = split_host_patterns(text);
  HostCollector hosts;
  hosts.reserve(patterns);
  for (const std::string& pattern : patterns) {
    for (const std::string& name : names_of_pattern(pattern)) {
      if (hosts.add(host_named(name, {})) != nullptr) {
        throw bad_input(fmt::format(
            "{} is listed twice; name each host once, and use --threads for more workers", name));
      }
    }
  }
  return hosts.take("the host list");
}

std::vector<HostSpec> parse_host_file(std::string_view text, std::string_view origin) {
  const std::vector<std::string> lines = host_file_lines(text, origin);
  HostCollector hosts;
  for_each_host_line(lines, origin, [&](const HostLine& line) { hosts.reserve(line.patterns); });
  for_each_host_line(lines, origin, [&](const HostLine& line) {
    for (const std::string& pattern : line.patterns) {
      for (const std::string& name : names_of_pattern(pattern)) {
        const HostSpec host = host_named(name, line.settings);
        if (HostSpec* first = hosts.add(host)) merge_repeated_host(*first, host);
      }
    }
  });
  return hosts.take(origin);
}

std::vector<HostSpec> read_host_file(const std::string& path) {
  return parse_host_file(read_file(path, 16 * kMiB), printable(path));
}

}  // namespace lockstep
