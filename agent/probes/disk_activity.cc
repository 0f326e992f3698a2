#include "agent/probes/disk_activity.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "agent/probes/cpu_ticks.h"
#include "agent/probes/kernel_text.h"
#include "common/clock.h"

namespace lockstep {
namespace {

std::string sysfs_entry(dev_t device) {
  return fmt::format("/sys/dev/block/{}:{}", major(device), minor(device));
}

}  // namespace

std::vector<pb::Counter> read_disk_activity(dev_t device) {
  constexpr std::array<std::pair<const char*, size_t>, 8> kColumns = {{{"disk_reads", 0},
                                                                       {"disk_read_merges", 1},
                                                                       {"disk_read_ms", 3},
                                                                       {"disk_writes", 4},
                                                                       {"disk_write_merges", 5},
                                                                       {"disk_write_ms", 7},
                                                                       {"disk_busy_ms", 9},
                                                                       {"disk_queue_ms", 10}}};
  const std::vector<uint64_t> stat = read_numbers(sysfs_entry(device) + "/stat");
  if (stat.size() <= kColumns.back().second) return {};
  const std::string scope = "disk " + disk_name(device);
  std::vector<pb::Counter> counters = {
      make_counter("disk_watched_ms", to_seconds(monotonic_now().time_since_epoch()) * 1e3, scope)};
  for (const auto& [name, column] : kColumns) {
    counters.push_back(make_counter(name, static_cast<double>(stat[column]), scope));
  }
  return counters;
}

std::string disk_name(dev_t device) {
  std::error_code absent;
  return std::filesystem::read_symlink(sysfs_entry(device), absent).filename();
}

std::vector<pb::Counter> read_machine_idleness() {
  const std::vector<CpuTicks> cpus = read_cpu_ticks();
  if (cpus.empty()) return {};
  return {make_counter("machine_cpu_ticks", cpus[0].all, "machine"),
          make_counter("machine_idle_ticks", cpus[0].all - cpus[0].busy, "machine")};
}

}  // namespace lockstep
