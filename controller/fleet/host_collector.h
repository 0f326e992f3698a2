#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "controller/model/host.h"

namespace lockstep {

// The names behind a host, a range, dns:NAME or one of ClusterShell's @GROUPs.
std::vector<std::string> names_of_pattern(const std::string& pattern);
// These settings with the name, address and login of [USER@]HOST[:PORT].
HostSpec host_named(const std::string& name, HostSpec settings);

// Keeps hosts in the order written, each once, and refuses more than a controller should hold.
class HostCollector {
 public:
  // Called for every pattern before any is added, so that a huge list costs nothing.
  void reserve(const std::string& pattern, const HostSpec& settings = {});
  // The earlier entry for this agent, if there is one; otherwise the host is added.
  HostSpec* add(const HostSpec& host);
  std::vector<HostSpec> take(std::string_view origin);

 private:
  std::unordered_set<std::string> patterns_;
  size_t reserved_hosts_ = 0;
  size_t reserved_mentions_ = 0;
  size_t reserved_bytes_ = 0;
  size_t added_bytes_ = 0;
  std::vector<HostSpec> hosts_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace lockstep
