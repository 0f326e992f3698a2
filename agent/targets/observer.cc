#include "agent/targets/observer.h"

#include <numeric>

#include "agent/probes/cpu_ticks.h"
#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr const char* kNfsdStats = "/proc/net/rpc/nfsd";

// The numbers on the line that begins with the word.
std::vector<double> numbers_on_line(const std::string& path, const std::string& first_word) {
  std::vector<double> numbers;
  for (const std::string& line : split(read_kernel_file(path).value_or(""), '\n')) {
    const std::vector<std::string> words = split_words(line);
    if (words.empty() || words[0] != first_word) continue;
    for (size_t i = 1; i < words.size(); ++i) numbers.push_back(std::stod(words[i]));
  }
  return numbers;
}

}  // namespace

Observer::Observer(const pb::ObserveJob& /*job*/, RunContext& context) {
  const std::optional<Backing>& backing = context.state<ObservedTarget>().backing;
  if (backing && (backing->in_memory() || !backing->devices().empty())) {
    disks_ = backing->in_memory() ? BlockDevices() : backing->devices();
    only_the_targets_ = true;
  } else {
    disks_ = machine_disks();
  }
}

std::vector<pb::Counter> Observer::read_counters() {
  std::vector<pb::Counter> counters;
  if (disks_) {
    const BlockTotals totals = read_block_totals(*disks_);
    counters.push_back(make_counter("observed_disk_read_bytes",
                                    static_cast<double>(totals.read_bytes), "machine"));
    counters.push_back(make_counter("observed_disk_written_bytes",
                                    static_cast<double>(totals.written_bytes), "machine"));
  }
  if (const auto io = numbers_on_line(kNfsdStats, "io"); io.size() >= 2) {
    counters.push_back(make_counter("observed_nfsd_read_bytes", io[0], "machine"));
    counters.push_back(make_counter("observed_nfsd_written_bytes", io[1], "machine"));
  }
  if (const std::vector<CpuTicks> cpus = read_cpu_ticks(); !cpus.empty()) {
    counters.push_back(make_counter("observed_cpu_ticks", cpus[0].all, "machine"));
    counters.push_back(make_counter("observed_busy_ticks", cpus[0].busy, "machine"));
  }
  return counters;
}

Gauges Observer::gauges() {
  constexpr uint16_t kNfsPort = 2049;
  return {machine_cpu_gauge(), link_gauge(""), tcp_gauge("", kNfsPort), nfsd_gauge(),
          device_gauge(only_the_targets_ ? disks_.value() : BlockDevices())};
}

void Observer::finish(pb::Record& record) {
  if (disks_)
    (*record.mutable_method())["observed_disks"] = only_the_targets_ ? "the target's" : "all";
  // Members that are counted one by one may each hold a copy. The paths to one NVMe drive do not.
  const auto is_member = [](const auto& disk) {
    const std::string name = disk.filename();
    return !name.starts_with("nvme") || name.find('c') == std::string::npos;
  };
  if (const auto members = disks_ ? std::ranges::count_if(*disks_, is_member) : 0;
      only_the_targets_ && members > 1)
    (*record.mutable_method())["observed_copies"] = std::to_string(members);
  if (const auto threads = read_keyed_number(kNfsdStats, "th"); threads.value_or(0) > 0) {
    (*record.mutable_method())["nfsd_threads"] = std::to_string(threads.value_or(0));
  }
}

}  // namespace lockstep
