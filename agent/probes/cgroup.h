#pragma once

#include <string>
#include <vector>

namespace lockstep {

// The directories of this process's cgroup and of its ancestors, any of which may set a limit: in
// the version 1 hierarchy of that controller ("memory", "cpu"), and in the version 2 hierarchy.
std::vector<std::string> cgroup_directories(const std::string& controller);

}  // namespace lockstep
