#include "agent/probes/cgroup.h"

#include <algorithm>
#include <filesystem>

#include "agent/probes/mounts.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

bool lists(const std::string& commas, const std::string& name) {
  return std::ranges::count(split(commas, ','), name) > 0;
}

}  // namespace

std::vector<std::string> cgroup_directories(const std::string& controller) {
  const std::vector<Mount> mounts = read_mounts();
  std::vector<std::string> directories;
  for (const std::string& line : split(read_kernel_file("/proc/self/cgroup").value_or(""), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || !(fields[1].empty() || lists(fields[1], controller))) continue;
    const auto mount = std::ranges::find_if(mounts, [&](const Mount& candidate) {
      return fields[1].empty() ? candidate.type == "cgroup2"
                               : candidate.type == "cgroup" && lists(candidate.options, controller);
    });
    if (mount == mounts.end()) continue;
    std::filesystem::path directory = mount->point;
    directories.push_back(directory);
    // The path may hold colons, as containerd's do.
    const std::filesystem::path group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const auto& part : group.lexically_relative(mount->root)) {
      if (part == "." || part == "..") break;
      directories.push_back(directory /= part);
    }
  }
  return directories;
}

}  // namespace lockstep
