#include "controller/fleet/agent_bundle.h"

#include <algorithm>
#include <array>

#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/launcher.h"

namespace lockstep {
namespace {

// These must match the far host's own loader.
bool is_part_of_glibc(std::string_view library) {
  constexpr std::array<std::string_view, 9> kStems = {"libc.so",       "libm.so",    "libdl.so",
                                                      "libpthread.so", "librt.so",   "libutil.so",
                                                      "libresolv.so",  "libmvec.so", "ld-linux"};
  return std::ranges::any_of(kStems, [&](auto stem) { return library.starts_with(stem); });
}

}  // namespace

std::vector<BundledFile> bundle_agent(const std::string& agent_program) {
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

}  // namespace lockstep
