#include "agent/targets/observer.h"

#include <filesystem>
#include <numeric>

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

void add_observed_disks(std::vector<pb::Counter>& counters) {
  constexpr double kSectorBytes = 512;
  double read = 0;
  double written = 0;
  std::error_code ignored;
  for (const auto& disk : std::filesystem::directory_iterator("/sys/block", ignored)) {
    // RAID, LVM and loop devices pass their bytes on to real ones, which would count them again.
    if (!std::filesystem::exists(disk.path() / "device", ignored)) continue;
    const std::vector<uint64_t> stat = read_numbers(disk.path() / "stat");
    if (stat.size() < 7) continue;
    read += static_cast<double>(stat[2]) * kSectorBytes;
    written += static_cast<double>(stat[6]) * kSectorBytes;
  }
  counters.push_back(make_counter("observed_disk_read_bytes", read, "machine"));
  counters.push_back(make_counter("observed_disk_written_bytes", written, "machine"));
}

}  // namespace

std::vector<pb::Counter> Observer::read_counters() {
  std::vector<pb::Counter> counters;
  add_observed_disks(counters);
  if (const auto io = numbers_on_line(kNfsdStats, "io"); io.size() >= 2) {
    counters.push_back(make_counter("observed_nfsd_read_bytes", io[0], "machine"));
    counters.push_back(make_counter("observed_nfsd_written_bytes", io[1], "machine"));
  }
  // user, nice, system, idle, iowait, irq, softirq and steal.
  if (const auto ticks = numbers_on_line("/proc/stat", "cpu"); ticks.size() >= 8) {
    const double all = std::accumulate(ticks.begin(), ticks.begin() + 8, 0.0);
    counters.push_back(make_counter("observed_cpu_ticks", all, "machine"));
    counters.push_back(make_counter("observed_busy_ticks", all - ticks[3] - ticks[4], "machine"));
  }
  return counters;
}

void Observer::finish(pb::Record& record) {
  if (const auto threads = read_keyed_number(kNfsdStats, "th"); threads.value_or(0) > 0) {
    (*record.mutable_method())["nfsd_threads"] = std::to_string(threads.value_or(0));
  }
}

}  // namespace lockstep
