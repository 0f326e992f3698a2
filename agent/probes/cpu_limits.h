#pragma once

#include <optional>
#include <string>

namespace lockstep {

struct CpuQuota {
  // How many CPUs' worth of time it allows.
  double cpus = 0;
  double period_s = 0;
  // The directory of the cgroup that sets it.
  std::string group;
};

// Of this process's cgroups, if any sets one.
std::optional<CpuQuota> tightest_cpu_quota();

}  // namespace lockstep
