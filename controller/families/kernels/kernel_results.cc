#include "controller/families/kernels/kernel_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

// Workers that were on a CPU for less of the time than this had to share it.
constexpr double kLeastShareOfCpu = 0.85;

// Each host's evidence goes beside its figure, and their mean beside the total.
void add_kernel_evidence(pb::Measurement& result, const KernelRun& run) {
  for (int i = 0; i < result.hosts_size(); ++i) {
    auto detail = unpack<pb::KernelDetail>(run.record.hosts[i].record.detail());
    pb::HostFigure& host = *result.mutable_hosts(i);
    auto& evidence = *detail.mutable_evidence();
    if (detail.clock_hz() > 0) {
      evidence["clock_hz"] = std::round(detail.clock_hz());
      if (result.unit() == "ns") evidence["cycles"] = host.value() * detail.clock_hz() / 1e9;
    }
    for (const auto& [name, value] : evidence) {
      if (!std::isfinite(value)) continue;
      (*host.mutable_evidence())[name] = value;
      (*result.mutable_evidence())[name] += value / result.hosts_size();
    }
    if (detail.theoretical() > 0) host.set_theoretical(detail.theoretical());
  }
}

// The hosts' peaks add up only where each is known, and no CPU or memory is counted twice.
void add_peak(pb::Measurement& result, const KernelRun& run) {
  std::map<std::string, double> by_machine;
  for (int i = 0; i < result.hosts_size(); ++i) {
    const HostRecord& host = run.record.hosts[i];
    const auto [entry, is_first] = by_machine.emplace(host.machine_id, 0);
    const bool pinned = !run.jobs[run.place_of(host)].cpus().empty();
    if (!result.hosts(i).has_theoretical()) return;
    if (is_first || (pinned && !run.choice.test.uses_memory())) {
      entry->second += result.hosts(i).theoretical();
    } else if (!run.choice.test.uses_memory()) {
      return;
    }
  }
  double peak = 0;
  for (const auto& [machine, own] : by_machine) peak += own;
  if (!result.has_value() || peak == 0) return;
  result.set_theoretical(peak);
}

void note_peak(pb::Measurement& result) {
  const auto& method = result.method();
  if (!method.contains("peak_assumes")) return;
  const std::string target =
      method.contains("vector_target") ? " with " + method.at("vector_target") : "";
  result.add_notes(fmt::format("a host's peak{} is {}", target, method.at("peak_assumes")));
}

void find_short_of_cpu(pb::Measurement& result, const KernelRun& run) {
  std::vector<std::string> crowded;
  double least_share = 1;
  for (int i = 0; i < result.hosts_size(); ++i) {
    const size_t place = run.place_of(run.record.hosts[i]);
    const double quota = run.hosts[place].facts.cpu_quota();
    const pb::HostFigure& host = result.hosts(i);
    double on_cpu_s = 0;
    double timed_s = 0;
    for (const pb::WorkerFigure& worker : host.workers()) {
      on_cpu_s += worker.cpu_seconds();
      timed_s += worker.seconds();
    }
    if (quota > 0 && quota < run.jobs[place].threads()) {
      withdraw_findings(result, "cpu-quota");
      add_finding(result, "cpu-quota",
                  {{"cpus", quota}, {"threads", counted(run.jobs[place].threads(), "thread")}},
                  {host.name()});
    } else if (result.window_s() >= 0.1 && on_cpu_s < kLeastShareOfCpu * timed_s) {
      crowded.push_back(host.name());
      least_share = std::min(least_share, on_cpu_s / timed_s);
    }
  }
  if (crowded.empty()) return;
  add_finding(result, "cpus-shared", {{"cpu_share", least_share}}, crowded);
}

// OpenBLAS comes built without threads, or with a limit on them, which is often 64.
void find_library_threads(pb::Measurement& result, const KernelRun& run) {
  std::vector<std::string> names;
  Facts shortfall;
  for (const HostRecord& host : run.record.hosts) {
    const auto detail = unpack<pb::KernelDetail>(host.record.detail());
    const auto used = detail.evidence().find("library_threads");
    const uint32_t wanted = run.jobs[run.place_of(host)].threads();
    if (used == detail.evidence().end() || used->second >= wanted) continue;
    names.push_back(host.name);
    shortfall = {{"used", used->second}, {"threads", counted(wanted, "thread")}};
  }
  if (names.empty()) return;
  add_finding(result, "blas-threads", shortfall, names);
}

// The layout pins workers unless they outnumber the CPUs.
void find_crowded_timings(pb::Measurement& result, const KernelRun& run) {
  std::vector<std::string> names;
  for (size_t i = 0; i < run.hosts.size(); ++i) {
    if (run.jobs[i].cpus().empty()) names.push_back(run.hosts[i].name);
  }
  if (names.empty()) return;
  add_finding(result, "too-many-workers", {}, names);
}

void find_arrays_in_cache(pb::Measurement& result, const KernelRun& run) {
  std::map<std::string, uint64_t> machine_bytes;
  for (size_t i = 0; i < run.hosts.size(); ++i) {
    machine_bytes[run.hosts[i].machine_id] += run.jobs[i].size() * run.jobs[i].threads();
  }
  std::vector<std::string> names;
  for (const KernelHost& host : run.hosts) {
    if (machine_bytes[host.machine_id] < 4 * host.facts.last_cache_bytes()) {
      names.push_back(host.name);
    }
  }
  if (names.empty()) return;
  add_finding(result, "small-arrays", {}, names);
}

}  // namespace

size_t KernelRun::place_of(const HostRecord& host) const {
  return std::ranges::lower_bound(hosts, host.host, {}, &KernelHost::host) - hosts.begin();
}

std::vector<pb::Measurement> kernel_results(const KernelRun& run) {
  if (run.choice.test.kind == KernelTest::Kind::kCurve) return cache_results(run);
  pb::Measurement result = measure(run.phase, run.record);
  add_kernel_evidence(result, run);
  for (const pb::KernelJob& job : run.jobs) {
    const double bytes =
        static_cast<double>(job.size()) * job.threads() + std::pow(job.order(), 2) * 8;
    if (bytes > 0) result.set_working_set(result.working_set() + bytes);
  }
  if (run.choice.test.is_rate()) {
    add_peak(result, run);
    note_peak(result);
    find_straggler(result);
    find_short_of_cpu(result, run);
    find_library_threads(result, run);
  } else {
    // A median doesn't depend on when the workers began.
    withdraw_findings(result, "late-start");
    // Untimed work lies between the batches.
    result.clear_ops_per_s();
    find_crowded_timings(result, run);
  }
  if (run.choice.test.kind == KernelTest::Kind::kStream) find_arrays_in_cache(result, run);
  return {result};
}

}  // namespace lockstep
