// The inventories that are read line by line: Ansible's INI, and ClusterShell's flat file.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "common/text.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/host_pattern.h"
#include "controller/fleet/inventory.h"

namespace lockstep {
namespace {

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

// Jinja's spaces and quotes would split a word, and nothing here needs more of a template than
// that it is one.
std::string with_closed_up_templates(std::string_view line) {
  std::string text;
  for (size_t open = 0; (open = line.find("{{")) != std::string_view::npos;) {
    const size_t close = line.find("}}", open);
    if (close == std::string_view::npos) break;
    const bool names_host = trim(line.substr(open + 2, close - open - 2)) == "inventory_hostname";
    text.append(line.substr(0, open)).append(names_host ? kOwnNameTemplate : "{{}}");
    line.remove_prefix(close + 2);
  }
  return text.append(line);
}

std::string key_of_assignment(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw bad_input("this is no KEY=VALUE; give each host of an inventory its own line");
  }
  return lower_case(trim(assignment.substr(0, equals)));
}

void keep_assignment(std::string_view assignment, InventoryBuilder& builder,
                     Inventory::Variables& variables) {
  builder.keep_variable(key_of_assignment(assignment), assignment.substr(assignment.find('=') + 1),
                        variables);
}

void read_ini_line(const Section& section, std::string_view line, InventoryBuilder& builder) {
  // Most of a group's variables are other programs' business, and may hold any text.
  if (section.kind == "vars" && !builder.wants(key_of_assignment(line))) return;
  const std::vector<std::string> words = host_line_words(with_closed_up_templates(line));
  if (section.kind == "vars") {
    keep_assignment(join(words, " "), builder, builder.group(section.group).variables);
  } else if (section.kind == "children") {
    for (const std::string& child : words) builder.adopt(section.group, child);
  } else if (!words.empty()) {
    Inventory::Variables variables;
    for (size_t index = 1; index < words.size(); ++index)
      keep_assignment(words[index], builder, variables);
    builder.add_hosts(builder.file().line_number(), section.group, words[0], variables);
  }
}

}  // namespace

std::optional<Inventory> read_ini_inventory(InventoryBuilder& builder) {
  HostText& file = builder.file();
  bool has_sections = false;
  bool is_ansible = false;
  file.for_each_line([&](std::string_view line) {
    const std::string bare = lower_case(line.substr(0, line.find('#')));
    has_sections = has_sections || read_section(line);
    for (const char* sign : {" ansible_", "\tansible_", "{{"})
      is_ansible = is_ansible || bare.find(sign) != std::string::npos;
  });
  // With none of those signs, only its name tells it from our own form, which keeps every label.
  const std::string name = lower_case(std::filesystem::path(file.origin()).filename().string());
  if (!has_sections && !is_ansible && !name.ends_with(".ini")) return std::nullopt;
  Section section;
  file.for_each_line([&](std::string_view line) {
    if (const auto next = read_section(line)) {
      builder.group((section = *next).group);
    } else {
      read_ini_line(section, line, builder);
    }
  });
  Inventory inventory = builder.take_as_ansible();
  inventory.has_ssh_ports = has_sections;
  return inventory;
}

std::optional<Inventory> read_cluster_shell_inventory(InventoryBuilder& builder) {
  HostText& file = builder.file();
  if (!read_group_heading(file.first_line())) return std::nullopt;
  file.for_each_line([&](std::string_view line) {
    if (trim(line) == "---") return;
    const auto group = read_group_heading(line);
    if (!group)
      throw bad_input(
          "expected 'GROUP: HOSTS', as on the file's first line; write all lines that way");
    builder.group(*group);
    const std::string hosts = join(host_line_words(line.substr(line.find(':') + 1)), " ");
    for (const std::string& pattern : split_host_patterns(hosts)) {
      pattern.starts_with('@') ? builder.adopt(*group, pattern.substr(1))
                               : builder.add_hosts(file.line_number(), *group, pattern, {});
    }
  });
  return builder.take();
}

}  // namespace lockstep
