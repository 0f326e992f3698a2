#pragma once

#include <string>

#include "agent/core/permissions.h"

namespace lockstep {

struct ServerConfig {
  std::string listen = "[::]";
  std::string key_file;
  bool insecure = false;
  // A socket that is already connected to our one controller, in place of a port.
  int connected_fd = -1;
  bool exit_with_stdin = false;
  // Above 0 for an agent that is started for one run: how long its launcher may be silent.
  int launcher_silence_ms = 0;
  // Where an agent with a port notes what it must undo after a crash.
  std::string state_directory = "/var/tmp";
};

// Serves gRPC until SIGTERM, SIGINT or SIGHUP, then ends the run in hand and returns.
void serve_controllers(const ServerConfig& config, const Permissions& permissions);

}  // namespace lockstep
