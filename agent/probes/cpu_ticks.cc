#include "agent/probes/cpu_ticks.h"

#include <array>
#include <numeric>
#include <sstream>

#include "common/files.h"
#include "common/text.h"

namespace lockstep {

std::vector<CpuTicks> read_cpu_ticks() {
  std::vector<CpuTicks> cpus;
  for (const std::string& line : split(read_kernel_file("/proc/stat").value_or(""), '\n')) {
    if (!line.starts_with("cpu")) break;
    // user, nice, system, idle, iowait, irq, softirq and steal.
    std::array<double, 8> ticks{};
    std::istringstream numbers(line.substr(line.find(' ')));
    for (double& count : ticks) numbers >> count;
    const double all = std::reduce(ticks.begin(), ticks.end());
    cpus.push_back({all, all - ticks[3] - ticks[4], ticks[6]});
  }
  return cpus;
}

}  // namespace lockstep
