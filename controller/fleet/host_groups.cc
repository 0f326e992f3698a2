#include "controller/fleet/host_groups.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <unordered_map>

#include "common/error.h"
#include "common/text.h"
#include "controller/fleet/host_collector.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"
#include "controller/fleet/inventory.h"

namespace lockstep {
namespace {

// As in Ansible, a deeper group's variable wins, then that of the later name, and a host's over
// all.
struct RankedValue {
  std::pair<size_t, std::string_view> rank;
  const std::string* value = nullptr;
};
using RankedVariables = std::map<std::string_view, RankedValue>;

void outrank(RankedVariables& variables, std::string_view key, const RankedValue& rival) {
  RankedValue& held = variables[key];
  if (held.value == nullptr || rival.rank >= held.rank) held = rival;
}

// What each group has from the groups above it.
class Lineage {
 public:
  struct Heritage {
    size_t depth = 0;
    bool wanted = false;
    RankedVariables variables;
  };

  Lineage(const Inventory& inventory, const std::string& origin, const std::string& wanted)
      : inventory_(inventory), origin_(origin) {
    for (const std::string& word : split_host_patterns(lower_case(wanted))) {
      if (!word.starts_with('@') || !inventory.groups.contains(word.substr(1))) {
        throw bad_input(fmt::format("{} has no group '{}'; choose from {}", origin,
                                    word.substr(0, 80), name_some(group_names())));
      }
      wanted_.insert(word.substr(1));
    }
  }

  std::vector<std::string> group_names() const {
    std::vector<std::string> names;
    names.reserve(inventory_.groups.size());
    for (const auto& [name, group] : inventory_.groups) names.push_back("@" + name);
    return names;
  }

  const Heritage& of(const std::string& name) {
    if (const auto known = known_.find(name); known != known_.end()) return known->second;
    if (!begun_.insert(name).second) {
      throw bad_input(
          fmt::format("{}: the group {} holds itself; break the circle", origin_, name));
    }
    const auto& [own_name, group] = *inventory_.groups.find(name);
    Heritage heritage{.wanted = wanted_.empty() || wanted_.contains(name)};
    for (const std::string& parent : group.parents) {
      const Heritage& above = of(parent);
      heritage.depth = std::max(heritage.depth, above.depth + 1);
      heritage.wanted = heritage.wanted || above.wanted;
      for (const auto& [key, value] : above.variables) outrank(heritage.variables, key, value);
    }
    for (const auto& [key, value] : group.variables) {
      outrank(heritage.variables, key, {{heritage.depth, own_name}, &value});
    }
    return known_[name] = std::move(heritage);
  }

 private:
  const Inventory& inventory_;
  const std::string& origin_;
  std::set<std::string> wanted_;
  std::set<std::string> begun_;
  std::map<std::string, Heritage> known_;
};

// One host, and the entries that name it.
struct Member {
  std::string name;
  std::vector<const Inventory::Entry*> entries;
  std::optional<uint16_t> ssh_port;
};

std::vector<Member> gather_members(const Inventory& inventory, HostText& file) {
  std::vector<Member> members;
  std::unordered_map<std::string, size_t> places;
  for (const Inventory::Entry& entry : inventory.entries) {
    file.at_line(entry.line, [&] {
      for (std::string& name : expand_host_pattern(entry.pattern)) {
        HostSpec host = host_named(name, {});
        // "node:2222" in one group and "node" in another are one host, unless that is an agent's
        // port.
        const bool is_ssh_port =
            inventory.has_ssh_ports && host.address.port && !file.has_agent_at(host.address);
        const std::string bare = is_ssh_port ? name.substr(0, name.rfind(':')) : name;
        const auto [place, is_new] = places.emplace(lower_case(bare), members.size());
        if (is_new) members.push_back({bare});
        members[place->second].entries.push_back(&entry);
        if (!is_ssh_port) continue;
        members[place->second].ssh_port = host.address.port;
        file.note_once("port", [&] {
          return fmt::format(
              "the port of {} is read as ssh's, as Ansible means it; an agent's is "
              "lockstep_port=N",
              name);
        });
      }
    });
  }
  return members;
}

uint16_t read_port_variable(const std::string& value) {
  return *host_named("node:" + value, {}).address.port;
}

HostSpec host_of_member(const Member& member, const RankedVariables& variables) {
  const auto given = [&](std::string_view key) {
    return variables.contains(key) ? *variables.at(key).value : "";
  };
  HostSpec host = host_named(member.name, {});
  if (std::string place = given("=host"); !place.empty()) {
    place = absl::StrReplaceAll(place, {{kOwnNameTemplate, host.address.host}});
    if (place.find("{{") != std::string::npos) {
      throw bad_input(fmt::format(
          "the ansible_host of {} is a template, which only Ansible can fill in; give its address",
          member.name));
    }
    const Address address = host_named(place, {}).address;
    host.address = {address.host, address.port ? address.port : host.address.port};
  }
  if (!given("=user").empty()) host.login = host_named(given("=user") + "@node", {}).login;
  if (!given("=port").empty()) host.address.port = read_port_variable(given("=port"));
  host.ssh_port =
      given("=ssh-port").empty() ? member.ssh_port : read_port_variable(given("=ssh-port"));
  for (const auto& [key, ranked] : variables) {
    if (!key.starts_with('=')) apply_host_setting(std::string(key), *ranked.value, host);
  }
  return host;
}

std::optional<Inventory> read_inventory(HostText& file, const std::set<std::string>& labels) {
  InventoryBuilder builder(file, labels);
  for (const auto read : {read_yaml_inventory, read_cluster_shell_inventory, read_table_inventory,
                          read_ini_inventory}) {
    if (auto inventory = read(builder)) return inventory;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<HostSpec>> read_grouped_hosts(HostText& file, const std::string& wanted,
                                                        const std::set<std::string>& labels) {
  const std::optional<Inventory> inventory = read_inventory(file, labels);
  if (!inventory) return std::nullopt;
  Lineage lineage(*inventory, file.origin(), wanted);
  HostCollector hosts;
  std::set<std::string> peopled;
  for (const Member& member : gather_members(*inventory, file)) {
    RankedVariables variables;
    const Inventory::Entry* chosen = nullptr;
    for (const Inventory::Entry* entry : member.entries) {
      const Lineage::Heritage& heritage = lineage.of(entry->group);
      if (heritage.wanted && chosen == nullptr) chosen = entry;
      for (const auto& [key, value] : heritage.variables) outrank(variables, key, value);
      for (const auto& [key, value] : entry->variables)
        outrank(variables, key, {{SIZE_MAX, ""}, &value});
    }
    if (chosen == nullptr) continue;
    peopled.insert("@" + chosen->group);
    file.at_line(chosen->line, [&] {
      HostSpec host = host_of_member(member, variables);
      if (chosen->group != "ungrouped") host.labels.emplace("group", printable(chosen->group));
      hosts.add(host);
    });
  }
  if (wanted.empty() && peopled.size() > 1) {
    file.note_once("groups", [&] {
      return fmt::format("every group takes part ({}); choose with --hosts @GROUP",
                         name_some({peopled.begin(), peopled.end()}));
    });
  }
  return hosts.take(wanted.empty() ? file.origin()
                                   : fmt::format("{} in {}", wanted, file.origin()));
}

}  // namespace lockstep
