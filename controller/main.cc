#include <csignal>

#include "common/text.h"
#include "controller/cli/command.h"

int main(int argc, char** argv) {
  // A closed pipe must not end a run before it has cleared up.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return static_cast<int>(lockstep::run_command_line({argv, argv + argc}));
  } catch (const std::exception& error) {
    lockstep::print_err("lockstep: " + lockstep::printable(error.what()) + "\n");
    return static_cast<int>(lockstep::status_of(error));
  }
}
