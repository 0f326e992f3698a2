#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/error.h"
#include "controller/model/options.h"

namespace lockstep {

struct Command {
  std::string name;
  // Empty for one that only Lockstep itself runs.
  std::string summary;
  // How --help shows its arguments: "TARGET...".
  std::string arguments;
  size_t least_arguments = 0;
  size_t most_arguments = 0;
  Options options;
  // The few of them that -h shows, with spaces between. Empty for all.
  std::string usual_options;
  // Whole command lines.
  std::vector<std::string> examples;
  std::function<ExitStatus(const Settings&)> run;
  // It has a syntax of its own: every word becomes an argument, unread.
  bool takes_raw_words = false;
};

// The table of commands, one for each family among them.
const std::vector<Command>& commands();

// Finds the command, reads its flags and runs it. `words` begins with the program's name.
ExitStatus run_command_line(const std::vector<std::string>& words);
}  // namespace lockstep
