#include <numeric>
#include <thread>

#include "agent/probes/cgroup.h"
#include "agent/probes/cpu_limits.h"
#include "agent/probes/cpu_ticks.h"
#include "agent/probes/gauges.h"
#include "agent/probes/kernel_text.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

bool is_at_work(const std::filesystem::path& thread) {
  const std::string status = read_kernel_file(thread / "stat").value_or("");
  return status.find(") R") != std::string::npos || status.find(") D") != std::string::npos;
}

// The kernel's own counts of waits for a thread have changed their meaning, so this looks instead.
class NfsdWatch {
 public:
  explicit NfsdWatch(std::vector<std::filesystem::path> threads) : threads_(std::move(threads)) {}

  double busy_share() const { return all_busy_ / std::max<double>(looks_, 1); }

 private:
  void watch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(20ms);
      all_busy_ += std::ranges::all_of(threads_, is_at_work) ? 1 : 0;
      ++looks_;
    }
  }

  std::vector<std::filesystem::path> threads_;
  std::atomic<int> looks_ = 0;
  std::atomic<int> all_busy_ = 0;
  std::jthread watcher_{[this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace

Gauge cpu_quota_gauge() {
  const std::optional<CpuQuota> quota = tightest_cpu_quota();
  if (!quota) return {};
  const auto throttled = [path = quota->group + "/cpu.stat"] {
    return static_cast<double>(read_keyed_number(path, "nr_throttled").value_or(0));
  };
  return [quota, throttled]() -> Reading {
    return [quota, throttled, before = throttled()](double seconds, Signals& signals) {
      // One period may have been used up before the start.
      const double periods = std::max(0.0, throttled() - before - 1);
      signals["cpu_quota"] = quota->cpus;
      signals["cpu_throttled_share"] =
          std::min(1.0, periods / std::max(1.0, (seconds / quota->period_s) - 1));
    };
  };
}

Gauge machine_cpu_gauge() {
  constexpr double kFewestTicks = 20;
  return []() -> Reading {
    return [before = read_cpu_ticks()](double /*seconds*/, Signals& signals) {
      const std::vector<CpuTicks> after = read_cpu_ticks();
      for (size_t cpu = 0; cpu < before.size() && before.size() == after.size(); ++cpu) {
        const double all = after[cpu].all - before[cpu].all;
        const double busy = after[cpu].busy - before[cpu].busy;
        if (all < kFewestTicks) continue;
        if (cpu == 0) {
          signals["machine_cpu_share"] = busy / all;
        } else if (2 * (after[cpu].softirq - before[cpu].softirq) >= busy) {
          signals["softirq_core_share"] = std::max(signals["softirq_core_share"], busy / all);
        }
      }
    };
  };
}

Gauge nfsd_gauge() {
  if (read_keyed_number("/proc/net/rpc/nfsd", "th").value_or(0) == 0) return {};
  std::vector<std::filesystem::path> threads = entries_of("/proc");
  std::erase_if(threads,
                [](const auto& thread) { return read_kernel_file(thread / "comm") != "nfsd"; });
  if (threads.empty()) return {};
  return [threads]() -> Reading {
    return [count = threads.size(), watch = std::make_shared<NfsdWatch>(threads)](
               double /*seconds*/, Signals& signals) {
      signals["nfsd_threads"] = static_cast<double>(count);
      signals["nfsd_busy_share"] = watch->busy_share();
    };
  };
}

}  // namespace lockstep
