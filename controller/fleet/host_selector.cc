#include "controller/fleet/host_selector.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

std::vector<size_t> select_by_labels(const std::vector<HostSpec>& hosts, std::string_view on) {
  std::map<std::string, std::set<std::string>> wanted;
  for (const std::string& label : split(lower_case(on), ',')) {
    const std::vector<std::string> halves = split(label, '=');
    if (halves.size() != 2)
      throw bad_input(
          R"('on' takes names or labels, not both; write it like "rack=b" or "node[01-04]")");
    wanted[halves[0]].insert(halves[1]);
  }
  std::vector<size_t> chosen;
  std::set<std::string> known;
  for (size_t host = 0; host < hosts.size(); ++host) {
    std::set<std::string> matched;
    for (const auto& [key, value] : hosts[host].labels) {
      known.insert(key + "=" + value);
      const auto values = wanted.find(lower_case(key));
      if (values != wanted.end() && values->second.contains(lower_case(value)))
        matched.insert(values->first);
    }
    if (matched.size() == wanted.size()) chosen.push_back(host);
  }
  if (!chosen.empty()) return chosen;
  throw bad_input(fmt::format("no host has {}; {}", on.substr(0, 60),
                              known.empty()
                                  ? "give the hosts labels in their host file"
                                  : "the labels are " + name_some({known.begin(), known.end()})));
}

std::vector<size_t> select_by_names(const std::vector<HostSpec>& hosts, std::string_view on) {
  // A name with no port stands for every agent of that host.
  std::map<std::string, std::set<size_t>> places;
  std::vector<std::string> names;
  for (size_t host = 0; host < hosts.size(); ++host) {
    places[lower_case(hosts[host].name)].insert(host);
    places[lower_case(hosts[host].address.host)].insert(host);
    names.push_back(hosts[host].name);
  }
  std::set<size_t> chosen;
  for (const std::string& pattern : split_host_patterns(on)) {
    if (count_host_pattern(pattern) > hosts.size()) {
      throw bad_input(fmt::format("'on' names more hosts than the run's {}; they are {}",
                                  hosts.size(), name_some(names)));
    }
    for (const std::string& name : expand_host_pattern(pattern)) {
      const auto found = places.find(lower_case(name));
      if (found == places.end()) {
        throw bad_input(fmt::format("'on' names {}, which is no host of this run; they are {}",
                                    name.substr(0, 60), name_some(names)));
      }
      chosen.insert(found->second.begin(), found->second.end());
    }
  }
  if (chosen.empty()) throw bad_input("'on' names no host; give some, or remove it");
  return {chosen.begin(), chosen.end()};
}

std::vector<size_t> select_by_share(size_t hosts, std::string_view on) {
  std::vector<std::string> ends = split(on, '-');
  if (ends.size() == 1) ends.insert(ends.begin(), "0");
  if (ends.size() != 2 || parse_percent(ends[0]) >= parse_percent(ends[1]) ||
      parse_percent(ends[1]) > 100) {
    throw bad_input(R"('on' is no share of the hosts; write it like "0-20%" or "20-100%")");
  }
  // Steps of the golden ratio spread any share over the whole list, and so over its racks.
  std::vector<size_t> order(hosts);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [](size_t host) { return uint64_t{host} * 0x9E3779B97F4A7C15; });
  const auto edge = [&](const std::string& percent) {
    return order.begin() +
           std::lround(std::ceil(parse_percent(percent) * static_cast<double>(hosts) / 100));
  };
  std::vector<size_t> chosen(edge(ends[0]), edge(ends[1]));
  if (chosen.empty()) {
    throw bad_input(
        fmt::format("{} of {} is no host; give more hosts", printable(on), counted(hosts, "host")));
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

std::set<std::string> labels_selected_by(std::string_view on) {
  std::set<std::string> keys;
  for (const std::string& label : split(lower_case(on), ',')) {
    if (label.find('=') != std::string::npos) keys.insert(split(label, '=')[0]);
  }
  return keys;
}

std::vector<size_t> select_hosts(const std::vector<HostSpec>& hosts, std::string_view on) {
  if (trim(on).ends_with('%')) return select_by_share(hosts.size(), trim(on));
  if (on.find('=') != std::string_view::npos) return select_by_labels(hosts, on);
  if (!trim(on).empty()) return select_by_names(hosts, on);
  std::vector<size_t> all(hosts.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace lockstep
