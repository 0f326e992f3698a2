#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The memory modules that the firmware lists with a speed.
struct MemoryModules {
  unsigned count = 0;
  // The slowest one's, as configured, in millions of transfers a second.
  unsigned speed = 0;
  // If each has a channel to itself; 0 if there are none.
  double bytes_per_s = 0;

  std::string description() const;
};

// From SMBIOS "Memory Device" structures (type 17).
MemoryModules parse_memory_modules(const std::vector<std::string>& structures);
// Only root may read them, and virtual machines seldom give a speed.
MemoryModules read_memory_modules();

}  // namespace lockstep
