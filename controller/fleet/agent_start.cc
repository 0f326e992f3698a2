#include "controller/fleet/agent_start.h"

#include <fmt/format.h>

#include <set>

#include "common/launch_protocol.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

// The shell outlives the agent, to remove what was pushed, even when the connection has gone.
constexpr std::string_view kScriptOpening = R"sh(
pushed=
trap 'status=$?; [ -z "$pushed" ] || rm -rf "$pushed"; say ended $status' EXIT
trap : HUP INT TERM PIPE
)sh";

// Where a file system is mounted noexec, test -x is false. The tasks of one srun all get the same
// input, so each passes over the files for other machines.
constexpr std::string_view kReceiveAgent = R"sh(
for place in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm "$HOME"; do
  pushed=$(mktemp -d "$place/lockstep.push-XXXXXXXX" 2>/dev/null) || continue
  agent=$pushed/lockstep-agent
  true >"$agent" && chmod 700 "$agent" && [ -x "$agent" ] && break
  rm -rf "$pushed"
  pushed=
done
[ -n "$pushed" ] || { echo "no directory lets a program be written and run: set TMPDIR"; exit 1; }
machine=$(uname -m)
say machine "$machine"
while say send && read -r suits size name && [ "$suits" != end ]; do
  [ "$suits" = "$machine" ] || name=unsuitable
  head -c "$size" >"$pushed/$name" && [ "$(wc -c <"$pushed/$name")" -eq "$size" ] || exit 1
done
export LD_LIBRARY_PATH="$pushed"
)sh";

std::string quoted_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += " " + shell_quote(word);
  return text;
}

// Leaves the program's path in $agent.
std::string script_to_find_agent(const AgentStart& start) {
  if (start.pushed != nullptr) return std::string(kReceiveAgent);
  return fmt::format(
      "for agent in{} ''; do command -v \"$agent\" >/dev/null && break; done\n"
      "[ -n \"$agent\" ] || {{ echo {}; exit 127; }}\n",
      quoted_words(start.programs),
      shell_quote(printable(start.programs.back()) + " is not on this host"));
}

void push_agents(Launcher& launcher, AgentBundles& bundles) {
  const std::vector<std::string> machines = launcher.expect("machine");
  for (const std::string& machine : std::set(machines.begin(), machines.end())) {
    // A task that was left behind says nothing.
    if (machine.empty() && !launcher.failures().empty()) continue;
    for (const BundledFile& file : bundles.for_machine(machine)) {
      launcher.expect("send");
      launcher.send(fmt::format("{} {} {}\n", machine, file.content.size(), file.name));
      launcher.send(file.content);
    }
  }
  launcher.expect("send");
  launcher.send("end\n");
}

std::string start_script(const AgentStart& start) {
  const auto lifeline =
      std::chrono::ceil<std::chrono::milliseconds>(std::min<Nanos>(start.lifeline, 24h));
  std::vector<std::string> flags = {"--launched",  std::to_string(lifeline.count()),
                                    "--listen",    start.listen.with_port(),
                                    "--log-level", "off"};
  for (const std::string& path : start.allowed) flags.push_back("--allow=" + path);
  // The braces make the shell read all of this before it runs any. From then on we send only what
  // has been asked for, so nothing that reads ahead can swallow another's input.
  return fmt::format(
      "{{\nsay() {{ echo \"{}$*\"; }}{}say identity \"$({})\"\n{}say key\n\"$agent\"{}\nexit\n}}\n",
      kLaunchMarker, kScriptOpening, start.print_identity, script_to_find_agent(start),
      quoted_words(flags));
}

}  // namespace

std::vector<StartedAgent> start_agents(Launcher& launcher, const AgentStart& start) {
  launcher.send(start_script(start));
  const std::vector<std::string> identities = launcher.expect("identity");
  if (start.pushed != nullptr) push_agents(launcher, *start.pushed);
  launcher.expect("key");
  launcher.send(start.key_pem + std::string(kEndOfLaunchKey));
  std::vector<StartedAgent> agents;
  const std::vector<std::string> ports = launcher.expect("port");
  for (size_t task = 0; task < ports.size(); ++task) {
    if (launcher.failures().empty() || !ports[task].empty()) {
      agents.push_back({identities[task], static_cast<uint16_t>(parse_count(ports[task]))});
    }
  }
  return agents;
}

}  // namespace lockstep
