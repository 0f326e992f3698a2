#pragma once

#include <string>

namespace lockstep {

// The first CPU of /proc/cpuinfo. What an architecture doesn't say is empty or 0.
struct CpuIdentity {
  std::string vendor;
  std::string name;
  std::string microcode;
  unsigned family = 0;
  unsigned model = 0;
  bool under_hypervisor = false;
};

CpuIdentity read_cpu_identity();

}  // namespace lockstep
