#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/fleet/agent_start.h"
#include "controller/fleet/host_list.h"

namespace lockstep {

struct LaunchedAgent {
  Launcher launcher;
  // Where we reach it, and where its peers do.
  Address address;
  std::string host;
  // What carries our connection, if the launcher itself does not.
  std::optional<Launcher> tunnel;
};

// The words of an option's command, split as by a shell and not expanded.
std::vector<std::string> command_words(std::string_view option, std::string_view command);

// The user's ssh, or any program that takes a host and then a command.
class Ssh {
 public:
  // With `tunnel`, agents are reached through ssh itself, as those behind a jump host always are.
  Ssh(std::string_view command, bool tunnel, Launcher::Patience patience);

  // Any number of threads may call this at once.
  LaunchedAgent start_agent(const HostSpec& host, AgentStart start) const;
  // A shell on the host, which ends with its input.
  std::vector<std::string> login_command(const HostSpec& host) const {
    return command_for(host, {"-oClearAllForwardings=yes"});
  }

 private:
  struct Route {
    std::string host_name;
    bool tunnel = false;
  };

  std::vector<std::string> command_for(const HostSpec& host,
                                       const std::vector<std::string>& options) const;
  LaunchedAgent try_start(const HostSpec& host, AgentStart start) const;
  Route route_to(const HostSpec& host) const;

  std::vector<std::string> command_;
  bool is_openssh_;
  bool tunnel_;
  Launcher::Patience patience_;
};

}  // namespace lockstep
