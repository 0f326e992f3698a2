#pragma once

#include <vector>

namespace lockstep {

struct CpuTicks {
  double all = 0;
  double busy = 0;
  double softirq = 0;
};

// From /proc/stat: the whole machine's, and then each CPU's. Empty if it cannot be read.
std::vector<CpuTicks> read_cpu_ticks();

}  // namespace lockstep
