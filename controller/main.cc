#include <csignal>
#include <filesystem>

#include "common/console.h"
#include "common/text.h"
#include "controller/cli/command.h"

int main(int argc, char** argv) {
  // A closed pipe must not end a run before it has cleared up.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    std::vector<std::string> words(argv, argv + argc);
    if (argc > 0 && std::filesystem::path(words[0]).filename() == "iozone") {
      words.insert(words.begin(), "lockstep");
      words[1] = "iozone";
    }
    return static_cast<int>(lockstep::run_command_line(words));
  } catch (const std::exception& error) {
    lockstep::print_err("lockstep: " + lockstep::printable(error.what()) + "\n");
    return static_cast<int>(lockstep::status_of(error));
  }
}
