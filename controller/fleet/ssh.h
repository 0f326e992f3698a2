#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/fleet/agent_start.h"
#include "controller/fleet/host_list.h"

namespace lockstep {

struct SshAgent {
  Launcher launcher;
  // Where we reach it, and where its peers do.
  Address address;
  std::string host;
};

// The user's ssh, or any program that takes a host and then a command.
class Ssh {
 public:
  // With `tunnel`, agents are reached through ssh itself, as those behind a jump host always are.
  Ssh(std::string_view command, bool tunnel, Launcher::Patience patience);

  // Any number of threads may call this at once.
  SshAgent start_agent(const HostSpec& host, AgentStart start) const;

 private:
  struct Route {
    std::string host_name;
    bool tunnel = false;
  };

  std::vector<std::string> command_for(const HostSpec& host,
                                       const std::vector<std::string>& options) const;
  SshAgent try_start(const HostSpec& host, AgentStart start) const;
  Route route_to(const HostSpec& host) const;

  std::vector<std::string> command_;
  bool is_openssh_;
  bool tunnel_;
  Launcher::Patience patience_;
};

}  // namespace lockstep
