// Ansible's inventories in YAML, and the JSON that 'ansible-inventory --list' prints.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/fleet/inventory.h"

namespace lockstep {
namespace {

// The library takes a second, and a hundred times the memory, for each of these megabytes.
constexpr size_t kLargestYaml = 4 * kMiB;
// An alias can make a short file stand for an endless one.
constexpr size_t kMostYamlVisits = 2'000'000;
constexpr size_t kDeepestYaml = 64;

// JSON, a group in braces, or a bare "NAME:" with an indented line after it.
bool looks_like_yaml(HostText& file) {
  const std::string_view first = trim(file.first_line());
  if (first.starts_with('{') || first.starts_with("%YAML") || first.starts_with("plugin:") ||
      first.find(": {") != std::string_view::npos) {
    return true;
  }
  bool opens_a_block = false;
  bool has_block = false;
  file.for_each_line([&](std::string_view line) {
    has_block = has_block || (opens_a_block && (line[0] == ' ' || line[0] == '\t'));
    opens_a_block = trim(line.substr(0, line.find(" #"))).ends_with(':') &&
                    line.find("::") == std::string_view::npos &&
                    line.find('=') == std::string_view::npos;
  });
  return has_block;
}

class YamlInventoryReader {
 public:
  explicit YamlInventoryReader(InventoryBuilder& builder) : builder_(builder) {}

  void read(const YAML::Node& root) {
    if (!root.IsMap())
      throw bad_input(builder_.file().origin() + " names no group; begin it with 'all:'");
    if (const YAML::Node meta = root["_meta"]; meta && meta.IsMap()) {
      for_each_member(meta["hostvars"], [&](const YAML::Node& host, const YAML::Node& variables) {
        read_variables(variables, listed_variables_[host.Scalar()], 0);
      });
    }
    for_each_member(root, [&](const YAML::Node& name, const YAML::Node& group) {
      if (name.Scalar() != "_meta") read_group(name, group, 0);
    });
  }

 private:
  using Visit = std::function<void(const YAML::Node& name, const YAML::Node& value)>;

  void at(const YAML::Node& node, const std::function<void()>& action) {
    builder_.file().at_line(node.Mark().line + 1, action);
  }

  void refuse(const YAML::Node& node, const std::string& message) {
    at(node, [&] { throw bad_input(message); });
  }

  // The entries of a mapping, the names in a list, or one name.
  void for_each_member(const YAML::Node& node, const Visit& visit) {
    if (!node || node.IsNull()) return;
    const auto counted_visit = [&](const YAML::Node& name, const YAML::Node& value) {
      if (++visits_ > kMostYamlVisits) refuse(name, "it repeats too much; use fewer aliases");
      if (!name.IsScalar())
        refuse(name, "a name belongs here; write each host or group as 'NAME:'");
      visit(name, value);
    };
    if (node.IsScalar()) counted_visit(node, {});
    for (const auto& member : node) {
      node.IsMap() ? counted_visit(member.first, member.second) : counted_visit(member, {});
    }
  }

  void require_shallow(const YAML::Node& node, size_t depth) {
    if (depth > kDeepestYaml) refuse(node, "it is nested too deeply, or holds itself; flatten it");
  }

  void read_variables(const YAML::Node& node, Inventory::Variables& into, size_t depth) {
    if (!node || node.IsNull()) return;
    require_shallow(node, depth);
    if (!node.IsMap()) refuse(node, "variables belong here; write each as 'NAME: VALUE'");
    // The library leaves merging to its caller. A mapping's own keys win, and then the first
    // merged.
    if (const YAML::Node merged = node["<<"]; merged && merged.IsSequence()) {
      for (size_t place = merged.size(); place-- > 0;)
        read_variables(merged[place], into, depth + 1);
    } else {
      read_variables(merged, into, depth + 1);
    }
    for_each_member(node, [&](const YAML::Node& name, const YAML::Node& value) {
      if (!value.IsScalar() || value.Tag() == "!vault") return;
      const std::string key = lower_case(name.Scalar());
      if (!builder_.wants(key)) return;
      builder_.keep_variable(
          key,
          absl::StrReplaceAll(value.Scalar(), {{"{{ inventory_hostname }}", kOwnNameTemplate}}),
          into);
    });
  }

  void read_hosts(const std::string& group, const YAML::Node& hosts) {
    for_each_member(hosts, [&](const YAML::Node& host, const YAML::Node& own) {
      const auto listed = listed_variables_.find(host.Scalar());
      Inventory::Variables variables;
      if (listed != listed_variables_.end()) variables = listed->second;
      read_variables(own, variables, 0);
      at(host, [&] {
        // As in an INI file, hosts that are in no group of their own get no label for one.
        builder_.add_hosts(host.Mark().line + 1, group == "all" ? "ungrouped" : group,
                           host.Scalar(), variables);
      });
    });
  }

  void read_group(const YAML::Node& name, const YAML::Node& group, size_t depth) {
    require_shallow(name, depth);
    const std::string& own = name.Scalar();
    if (own == "plugin" && group.IsScalar()) {
      refuse(name,
             "this sets up one of Ansible's plugins; give what 'ansible-inventory --list' prints");
    }
    at(name, [&] { builder_.group(own); });
    if (!group.IsMap()) return read_hosts(own, group);
    for_each_member(group, [&](const YAML::Node& part, const YAML::Node& content) {
      if (part.Scalar() == "hosts") {
        read_hosts(own, content);
      } else if (part.Scalar() == "vars") {
        read_variables(content, builder_.group(own).variables, 0);
      } else if (part.Scalar() == "children") {
        for_each_member(content, [&](const YAML::Node& child, const YAML::Node& inner) {
          at(child, [&] { builder_.adopt(own, child.Scalar()); });
          read_group(child, inner, depth + 1);
        });
      } else {
        refuse(part,
               "a group in Ansible's YAML holds only 'hosts', 'vars' and 'children'; for "
               "ClusterShell's groups, give --hosts @GROUP");
      }
    });
  }

  InventoryBuilder& builder_;
  std::map<std::string, Inventory::Variables> listed_variables_;
  size_t visits_ = 0;
};

}  // namespace

std::optional<Inventory> read_yaml_inventory(InventoryBuilder& builder) {
  HostText& file = builder.file();
  if (!looks_like_yaml(file)) return std::nullopt;
  if (file.text().size() > kLargestYaml) {
    throw bad_input(
        fmt::format("{} is over {}, the limit for YAML; leave out other programs' variables",
                    file.origin(), format_bytes(kLargestYaml)));
  }
  try {
    YamlInventoryReader(builder).read(YAML::Load(file.text()));
  } catch (const YAML::Exception& error) {
    throw bad_input(
        fmt::format("{}, line {}: not valid YAML ({}); check its indentation and quotes",
                    file.origin(), error.mark.line + 1, error.msg));
  }
  return builder.take_as_ansible();
}

}  // namespace lockstep
