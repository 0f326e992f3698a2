#include "agent/probes/cpu_limits.h"

#include <algorithm>

#include "agent/probes/cgroup.h"
#include "agent/probes/kernel_text.h"
#include "common/files.h"

namespace lockstep {

std::optional<CpuQuota> tightest_cpu_quota() {
  std::optional<CpuQuota> least;
  for (const std::string& group : cgroup_directories("cpu")) {
    // "QUOTA PERIOD" in version 2, and a file for each in version 1. No limit is "max" or -1.
    std::vector<uint64_t> limit = read_numbers(group + "/cpu.max");
    if (limit.empty() && read_kernel_file(group + "/cpu.cfs_quota_us").value_or("-1") != "-1") {
      limit = read_numbers(group + "/cpu.cfs_quota_us");
      for (const uint64_t period : read_numbers(group + "/cpu.cfs_period_us")) {
        limit.push_back(period);
      }
    }
    if (limit.size() != 2 || limit[1] == 0) continue;
    const double cpus = static_cast<double>(limit[0]) / static_cast<double>(limit[1]);
    if (!least || cpus < least->cpus) least = {cpus, static_cast<double>(limit[1]) / 1e6, group};
  }
  return least;
}

}  // namespace lockstep
