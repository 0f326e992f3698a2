#include "controller/fleet/own_address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/descriptor.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

// A name that does not resolve may take seconds to say so.
constexpr size_t kPeersTried = 3;

// From the file, since asking the resolver about each of thousands of hosts would take minutes.
std::set<std::string> names_of_loopback() {
  std::set<std::string> names = {"localhost"};
  for (const std::string& line : split(read_kernel_file("/etc/hosts").value_or(""), '\n')) {
    const auto words = split_words(lower_case(line.substr(0, line.find('#'))));
    if (!words.empty() && is_loopback(words[0])) names.insert(words.begin(), words.end());
  }
  return names;
}

// Connecting a datagram socket chooses a route, and sends nothing.
std::optional<std::string> own_address_towards(const std::string& peer) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(peer.c_str(), "9", &hints, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const Descriptor probe(::socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    if (::connect(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        ::getsockname(probe.get(), own, &length) == 0)
      return numeric_host(own);
  }
  return std::nullopt;
}

}  // namespace

void give_own_hosts_an_outer_address(std::vector<HostSpec>& hosts) {
  const std::set<std::string> names = names_of_loopback();
  const auto is_own = [&](const HostSpec& host) {
    return is_loopback(host.address.host) || names.contains(lower_case(host.address.host));
  };
  if (std::ranges::none_of(hosts, is_own)) return;
  std::optional<std::string> address;
  size_t tried = 0;
  for (const HostSpec& peer : hosts) {
    if (address || is_own(peer) || tried++ >= kPeersTried) continue;
    address =
        own_address_towards(peer.data_address.empty() ? peer.address.host : peer.data_address);
  }
  for (HostSpec& host : hosts) {
    if (address && is_own(host)) host.address.host = *address;
  }
}

}  // namespace lockstep
