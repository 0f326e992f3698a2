#pragma once

#include <string>
#include <vector>

namespace lockstep {

struct TracedRun {
  // As a shell would give it.
  int status = 0;
  // The command's time on a CPU outside the kernel, and all of strace's own.
  double user_ns = 0;
  double tracer_ns = 0;
  // How long strace waited for a CPU, which holds the command up too, and how long all took.
  double tracer_wait_ns = 0;
  double wall_ns = 0;
};

// Runs the command under strace, on our terminal. strace writes to that file.
TracedRun run_traced(const std::vector<std::string>& command, const std::string& output);

}  // namespace lockstep
