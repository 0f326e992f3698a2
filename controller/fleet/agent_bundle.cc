#include "controller/fleet/agent_bundle.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/launcher.h"
#include "controller/fleet/local_agents.h"

namespace lockstep {
namespace {

// These must match the far host's own loader.
bool is_part_of_glibc(std::string_view library) {
  constexpr std::array<std::string_view, 9> kStems = {"libc.so",       "libm.so",    "libdl.so",
                                                      "libpthread.so", "librt.so",   "libutil.so",
                                                      "libresolv.so",  "libmvec.so", "ld-linux"};
  return std::ranges::any_of(kStems, [&](auto stem) { return library.starts_with(stem); });
}

std::vector<BundledFile> bundle_own_agent(const std::string& agent_program) {
  std::vector<BundledFile> files = {{"lockstep-agent", read_file(agent_program, kGiB)}};
  // The loader prints "NAME => PATH (ADDRESS)" for each library.
  const std::string listing = Launcher({"ldd", agent_program}, {.silence = 60s}).read_to_end();
  for (const std::string& line : split(listing, '\n')) {
    const size_t arrow = line.find(" => ");
    const size_t address = line.rfind(" (0x");
    if (arrow == std::string::npos || address == std::string::npos || address <= arrow + 4) {
      continue;
    }
    const std::string name = line.substr(0, arrow);
    if (name.find('/') != std::string::npos || is_part_of_glibc(name)) continue;
    files.push_back({name, read_file(line.substr(arrow + 4, address - arrow - 4), kGiB)});
  }
  return files;
}

std::vector<BundledFile> bundle_other_agent(const std::string& machine) {
  const auto directory = std::filesystem::path(own_executable()).replace_filename(machine);
  if (machine.find_first_of("./") != std::string::npos ||
      !std::filesystem::exists(directory / "lockstep-agent")) {
    throw failure(fmt::format(
        "there is no agent to push to a machine of type '{}'; install Lockstep there, or use the "
        "packages of 'deploy/portable x86_64 aarch64', which hold both",
        printable(machine)));
  }
  std::vector<BundledFile> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    files.push_back({entry.path().filename(), read_file(entry.path(), kGiB)});
  }
  return files;
}

}  // namespace

const std::vector<BundledFile>& AgentBundles::for_machine(const std::string& machine) {
  const std::scoped_lock lock(mutex_);
  std::vector<BundledFile>& files = by_machine_[machine];
  if (!files.empty()) return files;
  utsname own{};
  ::uname(&own);
  files = machine == own.machine ? bundle_own_agent(agent_program()) : bundle_other_agent(machine);
  return files;
}

}  // namespace lockstep
