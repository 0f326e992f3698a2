#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// A line of /proc/self/mountinfo.
struct Mount {
  int id = 0;
  dev_t device = 0;
  // The directory of the file system that appears at `point`.
  std::string root;
  std::string point;
  std::string type;
  std::string source;
  std::string options;

  // Its value, which is empty for an option that has none; nothing if the option is not set.
  std::optional<std::string> option(const std::string& name) const;
};

std::vector<Mount> parse_mounts(std::string_view mountinfo);
std::vector<Mount> read_mounts();
// The mount that an open file lies on.
Mount mount_of(int fd);

}  // namespace lockstep
