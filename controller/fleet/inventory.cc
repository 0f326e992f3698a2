#include "controller/fleet/inventory.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

constexpr size_t kMostGroups = 5000;
constexpr size_t kMostInventoryEntries = 4 * kMaxHosts;

const std::map<std::string, std::string>& variables_of_place() {
  static const std::map<std::string, std::string> kOurNames = {
      {"ansible_host", "=host"},     {"ansible_ssh_host", "=host"},
      {"ansible_user", "=user"},     {"ansible_ssh_user", "=user"},
      {"ansible_port", "=ssh-port"}, {"ansible_ssh_port", "=ssh-port"},
      {"lockstep_port", "=port"}};
  return kOurNames;
}

// Other programs use the same short names: data=/dev/sdb, threads=auto, agent=zabbix.
bool suits_setting(const std::string& key, const std::string& value) {
  if (key == "agent" && value.find('/') == std::string::npos && !value.starts_with("lockstep"))
    return false;
  try {
    HostSpec scratch;
    apply_host_setting(key, value, scratch);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool is_group_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c >= 0x80;
  };
  return name.size() < 200 && std::ranges::all_of(name, allowed) &&
         name.find_first_not_of("0123456789-.") != std::string_view::npos;
}

bool InventoryBuilder::wants(const std::string& key) const {
  return variables_of_place().contains(key) || is_host_setting(key) || labels_.contains(key);
}

void InventoryBuilder::keep_variable(const std::string& key, std::string_view value,
                                     Inventory::Variables& into) {
  const std::string text(trim(value));
  if (text.empty() || !wants(key)) return;
  const auto place = variables_of_place().find(key);
  const bool is_template = text.find("{{") != std::string::npos;
  // Without its address, the run would go to whichever host has that name.
  if (place != variables_of_place().end() && (!is_template || place->second == "=host")) {
    into[place->second] = text;
  } else if (is_template) {
    file_.note_once("template " + key, [&] {
      return fmt::format("{} is left out where it is a template, which only Ansible can fill in",
                         key);
    });
  } else if (is_host_setting(key) && !suits_setting(key, text)) {
    file_.note_once("foreign " + key, [&] {
      return fmt::format("{0} is left out where its value does not suit Lockstep's setting {0}=",
                         key);
    });
  } else {
    into[key] = text;
  }
}

Inventory::Group& InventoryBuilder::group(const std::string& name) {
  if (!is_group_name(name)) {
    throw bad_input(
        fmt::format("'{}' is no name of a group; list groups one by one", name.substr(0, 80)));
  }
  if (inventory_.groups.size() >= kMostGroups && !inventory_.groups.contains(lower_case(name))) {
    throw bad_input(
        fmt::format("there are over {} groups, the limit; leave some out", kMostGroups));
  }
  return inventory_.groups[lower_case(name)];
}

void InventoryBuilder::adopt(const std::string& parent, const std::string& child) {
  group(parent);
  group(child).parents.insert(lower_case(parent));
}

void InventoryBuilder::add_hosts(size_t line, const std::string& group_name,
                                 const std::string& patterns,
                                 const Inventory::Variables& variables) {
  group(group_name);
  for (const std::string& pattern : split_host_patterns(patterns)) {
    limits_.reserve(pattern, {.labels = variables});
    if (inventory_.entries.size() >= kMostInventoryEntries) {
      throw bad_input("the groups have too many entries; write ranges, or leave some out");
    }
    inventory_.entries.push_back({line, lower_case(group_name), pattern, variables});
  }
}

Inventory InventoryBuilder::take_as_ansible() {
  inventory_.has_ssh_ports = true;
  for (auto& [name, each] : inventory_.groups) {
    if (name != "all") each.parents.insert("all");
  }
  inventory_.groups["all"];
  return take();
}

}  // namespace lockstep
