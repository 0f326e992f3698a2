#include "controller/fleet/node_set.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"
#include "controller/fleet/host_collector.h"
#include "controller/fleet/host_pattern.h"
#include "controller/fleet/launcher.h"

namespace lockstep {
namespace {

std::string ask_nodeset(const std::string& expression) {
  const std::string shown = expression.substr(0, 80);
  try {
    return Launcher({"nodeset", "--fold", "--", expression}, {.silence = 30s}).read_to_end();
  } catch (const Error& error) {
    if (error.error_number() == ENOENT) {
      throw bad_input(fmt::format(
          "{} needs ClusterShell's nodeset; install it, or give the groups' file with --hostfile",
          shown));
    }
    const std::string_view message = error.what();
    throw bad_input(fmt::format("nodeset cannot expand {}{}; see 'nodeset --list-all'", shown,
                                message.substr(std::min(message.find(':'), message.size()))));
  }
}

}  // namespace

std::vector<std::string> expand_node_set(const std::string& expression) {
  const std::string said = ask_nodeset(expression);
  // Any warnings come before the answer, which is one line.
  const std::vector<std::string> lines = split(said, '\n');
  const auto patterns = split_host_patterns(lines.size() < 2 ? "" : lines[lines.size() - 2]);
  if (patterns.empty()) {
    throw bad_input(fmt::format("ClusterShell knows no host in {}; see 'nodeset --list-all'",
                                expression.substr(0, 80)));
  }
  HostCollector limits;
  std::vector<std::string> names;
  for (const std::string& pattern : patterns) {
    limits.reserve(pattern);
    std::ranges::move(expand_host_pattern(pattern), std::back_inserter(names));
  }
  return names;
}

}  // namespace lockstep
