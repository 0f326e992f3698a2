#include "controller/fleet/inventory.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/fleet/host_collector.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

constexpr size_t kMostGroups = 5000;
constexpr size_t kMostInventoryEntries = 4 * kMaxHosts;

bool is_group_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c >= 0x80;
  };
  return name.size() < 200 && std::ranges::all_of(name, allowed) &&
         name.find_first_not_of("0123456789-.") != std::string_view::npos;
}

struct Section {
  std::string group = "ungrouped";
  // Empty for hosts, "vars" or "children".
  std::string kind;
};

// [web] or [web:vars], but not [::1] or [1-4].
std::optional<Section> read_section(std::string_view line) {
  line = trim(line.substr(0, line.find_first_of("#;")));
  if (!line.starts_with('[') || !line.ends_with(']')) return std::nullopt;
  const std::vector<std::string> parts = split(line.substr(1, line.size() - 2), ':');
  if (parts.empty() || parts.size() > 2 || !is_group_name(parts[0])) return std::nullopt;
  const std::string kind = parts.size() == 2 ? lower_case(parts[1]) : "";
  if (!kind.empty() && kind != "vars" && kind != "children" && kind != "hosts") {
    throw bad_input(
        fmt::format("'{0}' is no kind of section; write [{1}], [{1}:vars] or [{1}:children]",
                    kind.substr(0, 40), parts[0]));
  }
  return Section{lower_case(parts[0]), kind == "hosts" ? "" : kind};
}

// The NAME of ClusterShell's "NAME: HOSTS", but not of "node: 4".
std::optional<std::string> read_group_heading(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos || !is_group_name(trim(line.substr(0, colon)))) {
    return std::nullopt;
  }
  const std::string_view rest = line.substr(colon + 1);
  const bool is_apart = rest.empty() || rest[0] == ' ' || rest[0] == '\t';
  const std::string_view first = trim(rest).substr(0, trim(rest).find_first_of(" \t#"));
  const bool is_number =
      !first.empty() && first.find_first_not_of("0123456789") == std::string_view::npos;
  if (!is_apart || is_number) return std::nullopt;
  return lower_case(trim(line.substr(0, colon)));
}

Inventory::Group& group_named(Inventory& inventory, const std::string& name) {
  if (inventory.groups.size() >= kMostGroups && !inventory.groups.contains(name)) {
    throw bad_input(
        fmt::format("there are over {} groups, the limit; leave some out", kMostGroups));
  }
  return inventory.groups[name];
}

// An inventory holds passwords, and labels are published with the result.
bool may_be_secret(const std::string& key) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"ansible_", "pass", "pw", "secret", "token", "vault",
                                         "key", "cred", "auth"},
      [&](const char* word) { return key.find(word) != std::string::npos; });
}

void keep_variable(std::string_view assignment, bool labels_too, Inventory::Variables& variables) {
  static const std::map<std::string, std::string> kOurNames = {
      {"ansible_host", "=host"},     {"ansible_ssh_host", "=host"},
      {"ansible_user", "=user"},     {"ansible_ssh_user", "=user"},
      {"ansible_port", "=ssh-port"}, {"ansible_ssh_port", "=ssh-port"},
      {"lockstep_port", "=port"}};
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw bad_input("this is no KEY=VALUE; give each host of an inventory its own line");
  }
  const std::string key = lower_case(trim(assignment.substr(0, equals)));
  const std::string value(trim(assignment.substr(equals + 1)));
  if (value.empty()) return;
  if (kOurNames.contains(key)) {
    variables[kOurNames.at(key)] = value;
  } else if (is_host_setting(key) || (labels_too && !may_be_secret(key))) {
    variables[key] = value;
  }
}

class InventoryReader {
 public:
  explicit InventoryReader(HostText& file) : file_(file) {}

  Inventory read_ansible() {
    Section section;
    file_.for_each_line([&](std::string_view line) {
      if (const auto next = read_section(line)) {
        section = *next;
        inventory_.has_sections = true;
        group_named(inventory_, section.group);
      } else if (section.kind == "vars") {
        read_group_variable(section.group, line);
      } else if (section.kind == "children") {
        for (const std::string& child : host_line_words(line)) adopt(section.group, child);
      } else {
        read_ansible_hosts(section.group, line);
      }
    });
    for (auto& [name, group] : inventory_.groups) {
      if (name != "all") group.parents.insert("all");
    }
    inventory_.groups["all"];
    return std::move(inventory_);
  }

  Inventory read_cluster_shell() {
    bool last_was_empty = false;
    file_.for_each_line([&](std::string_view line) {
      if (last_was_empty && (line[0] == ' ' || line[0] == '\t')) {
        throw bad_input(
            "YAML is not read; give an INI inventory, or for ClusterShell's groups --hosts @GROUP");
      }
      if (trim(line) == "---") return;
      const auto group = read_group_heading(line);
      if (!group)
        throw bad_input("this is no 'GROUP: HOSTS', as the file's first line is; mend one");
      group_named(inventory_, *group);
      const auto patterns =
          split_host_patterns(join(host_line_words(line.substr(line.find(':') + 1)), " "));
      last_was_empty = patterns.empty();
      for (const std::string& pattern : patterns) {
        pattern.starts_with('@') ? adopt(*group, pattern.substr(1)) : add(*group, pattern, {});
      }
    });
    return std::move(inventory_);
  }

 private:
  void adopt(const std::string& parent, const std::string& child) {
    if (!is_group_name(child)) {
      throw bad_input(
          fmt::format("'{}' is no name of a group; list groups one by one", child.substr(0, 80)));
    }
    group_named(inventory_, lower_case(child)).parents.insert(parent);
  }

  void add(const std::string& group, const std::string& pattern,
           const Inventory::Variables& variables) {
    limits_.reserve(pattern, {.labels = variables});
    if (inventory_.entries.size() >= kMostInventoryEntries) {
      throw bad_input("the groups have too many entries; write ranges, or leave some out");
    }
    group_named(inventory_, group);
    inventory_.entries.push_back({file_.line_number(), group, pattern, variables});
  }

  void read_ansible_hosts(const std::string& group, std::string_view line) {
    const std::vector<std::string> words = host_line_words(line);
    if (words.empty()) return;
    Inventory::Variables variables;
    for (size_t index = 1; index < words.size(); ++index)
      keep_variable(words[index], true, variables);
    for (const std::string& pattern : split_host_patterns(words[0])) add(group, pattern, variables);
  }

  // Most variables are other programs' business, and may hold any text.
  void read_group_variable(const std::string& group, std::string_view line) {
    Inventory::Variables ours;
    keep_variable(line, false, ours);
    if (ours.empty()) return;
    keep_variable(join(host_line_words(line), " "), false,
                  group_named(inventory_, group).variables);
  }

  HostText& file_;
  Inventory inventory_;
  HostCollector limits_;
};

}  // namespace

std::optional<Inventory> read_inventory(HostText& file) {
  bool is_ansible = false;
  std::optional<bool> is_cluster_shell;
  file.for_each_line([&](std::string_view line) {
    if (!is_cluster_shell && trim(line) != "---")
      is_cluster_shell = read_group_heading(line).has_value();
    const std::string bare = lower_case(line.substr(0, line.find('#')));
    is_ansible = is_ansible || read_section(line) || bare.find(" ansible_") != std::string::npos ||
                 bare.find("\tansible_") != std::string::npos;
  });
  if (is_cluster_shell.value_or(false)) return InventoryReader(file).read_cluster_shell();
  if (is_ansible) return InventoryReader(file).read_ansible();
  return std::nullopt;
}

}  // namespace lockstep
