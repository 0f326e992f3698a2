#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "controller/model/host.h"

namespace lockstep {

// How a host file is to be read.
struct HostFileUse {
  // "@a,@b": only these of its groups. Empty for every host.
  std::string groups;
  // The variables of an inventory, or the columns of a table, that become labels; in lower case.
  // Such files are written for other programs, and any other variable may be a secret.
  std::set<std::string> labels;
  // Which of these have an agent. In an inventory, a number after a colon is the agent's port
  // there, and elsewhere that of ssh. Unset where no agent is running yet.
  std::function<std::vector<Address>(const std::vector<Address>&)> find_agents;
};

struct HostFile {
  std::vector<HostSpec> hosts;
  // How it was read, wherever there was a choice.
  std::vector<std::string> notes;
};

// All of these throw bad_input, and never give an empty list.

// a,b:7000,node[01-16],[::1]:7000,dns:NAME:PORT,@GROUP
std::vector<HostSpec> parse_host_list(std::string_view text);
// In our form, or that of MPI, PBS, Grid Engine, LSF, IOzone, Ansible or ClusterShell, or a
// table. Messages begin with `origin`.
HostFile parse_host_file(std::string_view text, std::string_view origin,
                         const HostFileUse& use = {});
HostFile read_host_file(const std::string& path, const HostFileUse& use = {});

}  // namespace lockstep
