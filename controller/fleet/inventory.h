#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/fleet/host_text.h"

namespace lockstep {

// A file that sorts hosts into groups, as it was written: Ansible's INI or ClusterShell's.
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
  bool has_sections = false;
};

// Nothing for a file of another form.
std::optional<Inventory> read_inventory(HostText& file);

}  // namespace lockstep
