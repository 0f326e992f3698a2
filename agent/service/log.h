#pragma once

#include <string>

namespace lockstep {

// Sends spdlog's lines to standard error. Logging never waits: while the reader does, lines are
// held back, and past a limit they are dropped and counted.
class AgentLog {
 public:
  explicit AgentLog(const std::string& level);
  AgentLog(const AgentLog&) = delete;
  AgentLog& operator=(const AgentLog&) = delete;
  // Gives the last lines a second to be read.
  ~AgentLog();
};

}  // namespace lockstep
