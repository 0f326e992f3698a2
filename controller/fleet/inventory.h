#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/fleet/host_collector.h"
#include "controller/fleet/host_text.h"

namespace lockstep {

// A file that sorts hosts into groups, or gives them variables, as it was written.
struct Inventory {
  // A host line's settings and labels, and =host, =user, =ssh-port and =port, which say where it
  // is.
  using Variables = std::map<std::string, std::string>;

  struct Entry {
    size_t line = 0;
    std::string group;
    std::string pattern;
    Variables variables;
  };
  struct Group {
    std::set<std::string> parents;
    Variables variables;
  };

  std::vector<Entry> entries;
  std::map<std::string, Group> groups;
  // Ansible's form, in which a number after a colon is the port of sshd.
  bool has_ssh_ports = false;
};

// What the readers of each form share. It keeps Lockstep's own variables and those that are wanted
// as labels, and no other.
class InventoryBuilder {
 public:
  InventoryBuilder(HostText& file, const std::set<std::string>& labels)
      : file_(file), labels_(labels) {}

  HostText& file() { return file_; }
  bool wants(const std::string& key) const;
  void keep_variable(const std::string& key, std::string_view value, Inventory::Variables& into);
  Inventory::Group& group(const std::string& name);
  void adopt(const std::string& parent, const std::string& child);
  void add_hosts(size_t line, const std::string& group, const std::string& patterns,
                 const Inventory::Variables& variables);

  Inventory take() { return std::move(inventory_); }
  // With Ansible's meaning of a port, and its group "all".
  Inventory take_as_ansible();

 private:
  HostText& file_;
  const std::set<std::string>& labels_;
  Inventory inventory_;
  HostCollector limits_;
};

// The one template that is filled in.
inline constexpr const char* kOwnNameTemplate = "{{inventory_hostname}}";

bool is_group_name(std::string_view name);

// Each gives nothing for a file of another form.
std::optional<Inventory> read_yaml_inventory(InventoryBuilder& builder);
std::optional<Inventory> read_cluster_shell_inventory(InventoryBuilder& builder);
std::optional<Inventory> read_ini_inventory(InventoryBuilder& builder);
std::optional<Inventory> read_table_inventory(InventoryBuilder& builder);

}  // namespace lockstep
