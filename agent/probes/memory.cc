#include "agent/probes/memory.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <limits>

#include "agent/probes/cgroup.h"
#include "agent/probes/kernel_text.h"
#include "common/error.h"
#include "common/units.h"

namespace lockstep {

uint64_t available_memory_bytes() {
  const auto available_kib = read_keyed_number("/proc/meminfo", "MemAvailable:");
  uint64_t available = available_kib ? *available_kib * kKiB : std::numeric_limits<int64_t>::max();
  for (const std::string& group : cgroup_directories("memory")) {
    // Past memory.high a process is not killed, but slowed until no figure means anything.
    for (const auto& [limit_file, held_key] :
         {std::pair{"/memory.max", "anon"}, std::pair{"/memory.high", "anon"},
          std::pair{"/memory.limit_in_bytes", "total_rss"}}) {
      const std::vector<uint64_t> limit = read_numbers(group + limit_file);
      if (limit.empty()) continue;
      // The group's page cache gives way, so only its anonymous memory counts as taken.
      const uint64_t held = read_keyed_number(group + "/memory.stat", held_key).value_or(0);
      available = std::min(available, limit[0] - std::min(limit[0], held));
    }
  }
  for (const auto& [resource, held_key] :
       {std::pair{RLIMIT_AS, "VmSize:"}, std::pair{RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const uint64_t held = read_keyed_number("/proc/self/status", held_key).value_or(0) * kKiB;
    available = std::min<uint64_t>(available, limit.rlim_cur - std::min(limit.rlim_cur, held));
  }
  return available;
}

void require_memory_on_node(unsigned node, double bytes) {
  const std::string file = fmt::format("/sys/devices/system/node/node{}/meminfo", node);
  if (!read_keyed_number(file, "MemFree:")) return;
  double available = 0;
  for (const char* key : {"MemFree:", "Active(file):", "Inactive(file):"}) {
    available += static_cast<double>(read_keyed_number(file, key).value_or(0) * kKiB);
  }
  if (bytes <= available) return;
  throw bad_input(fmt::format(
      "the test needs {} of memory, and NUMA node {} has {} available; lower --size or --threads",
      format_bytes(bytes), node, format_bytes(available)));
}

void require_memory(double bytes, std::string_view remedy) {
  // Looking costs more than a phase of a small sweep.
  if (bytes <= 16 * kMiB) return;
  const auto available = static_cast<double>(available_memory_bytes());
  if (bytes > available) {
    throw bad_input(fmt::format("the test needs {} of memory, and {} is available; {}",
                                format_bytes(bytes), format_bytes(available), remedy));
  }
}

}  // namespace lockstep
