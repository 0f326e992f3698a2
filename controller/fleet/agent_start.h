#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/address.h"
#include "controller/fleet/agent_bundle.h"
#include "controller/fleet/launcher.h"

namespace lockstep {

// How to start agents at the far end of a Launcher whose command is a bare `sh`. All of it travels
// on standard input, so none of it shows in the launcher's arguments or meets a login shell.
struct AgentStart {
  // The first of these that the host has is run, unless there are files to push.
  std::vector<std::string> programs;
  AgentBundles* pushed = nullptr;
  std::vector<std::string> allowed;
  // With port 0, any that is free.
  Address listen;
  std::string key_pem;
  // The agent ends when it has had no Launcher::beat for this long.
  Nanos lifeline;
  // Shell code of our own that prints one word to say which host this is.
  std::string print_identity;
};

struct StartedAgent {
  std::string identity;
  uint16_t port = 0;
};

// One for each of the launcher's tasks that was not left behind.
std::vector<StartedAgent> start_agents(Launcher& launcher, const AgentStart& start);

}  // namespace lockstep
