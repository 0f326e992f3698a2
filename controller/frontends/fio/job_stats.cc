#include "controller/frontends/fio/job_stats.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/figure_facts.h"
#include "controller/frontends/fio/demands.h"
#include "controller/frontends/fio/work_options.h"
#include "controller/model/run_status.h"

namespace lockstep::fio {
namespace {

using Counts = google::protobuf::RepeatedField<double>;

// Workers' steps differ in length only by doublings, or by their jobs' settings.
Samples samples_of(const Flow& flow, const Counts& (pb::WorkerLog::*counts)() const, double unit) {
  double step_s = 0;
  double end_s = 0;
  for (const pb::WorkerFigure* worker : flow.workers) {
    const Counts& ends = worker->steps().end_s();
    if (ends.size() < 2) continue;
    step_s = std::max(step_s, ends[0]);
    // The last step is cut short, or ends late.
    const bool whole = ends[ends.size() - 1] - ends[ends.size() - 2] > 0.99 * ends[0];
    end_s = std::max(end_s, ends[ends.size() - 2] + (whole ? ends[0] : 0));
  }
  if (step_s == 0) return {};
  std::vector<double> rates(static_cast<size_t>((end_s / step_s) + 1e-6));
  for (const pb::WorkerFigure* worker : flow.workers) {
    const pb::WorkerLog& log = worker->steps();
    for (int i = 0; i < log.end_s_size(); ++i) {
      const auto place = static_cast<size_t>((i > 0 ? log.end_s(i - 1) / step_s : 0) + 1e-6);
      if (place < rates.size()) rates[place] += (log.*counts)()[i] / step_s / unit;
    }
  }
  const auto count = static_cast<double>(rates.size());
  Samples samples{.min = std::ranges::min(rates),
                  .max = std::ranges::max(rates),
                  .mean = std::accumulate(rates.begin(), rates.end(), 0.0) / count,
                  .count = rates.size()};
  double squares = 0;
  for (const double rate : rates) squares += std::pow(rate - samples.mean, 2);
  samples.stddev = std::sqrt(squares / std::max(count - 1, 1.0));
  return samples;
}

void add_worker(JobStats& clone, const pb::Measurement& measurement,
                const pb::WorkerFigure& worker) {
  const std::string lane = param_text(measurement, "case");
  if (lane == "flush") {
    clone.flushes.add(worker);
    return;
  }
  const bool writes = lane.empty() ? measurement.test().ends_with("write") : lane == "write";
  const bool is_replayed = measurement.test().starts_with("replay.");
  if (lane == "total" || (is_replayed && lane != "read" && lane != "write")) return;
  if (lane == "read-back") {
    // fio has no time left to read back, so it has no such figure.
    if (clone.job->settings.is_on("time_based") && clone.job->settings.time("runtime") > 0ns)
      return;
    clone.seconds += worker.seconds();
    for (const auto& [what, amount] : worker.evidence()) clone.usage[what] += amount;
  } else {
    clone.seconds = worker.seconds();
    clone.usage = {worker.evidence().begin(), worker.evidence().end()};
    if (awaits_steady_state(clone.job->settings)) clone.settling = &measurement;
    clone.began_unix_s = clone.used("began_unix_s");
  }
  if (worker.ops() == 0) return;
  Flow& flow = !writes                                  ? clone.read
               : workload_of(clone.job->settings).trims ? clone.trim
                                                        : clone.write;
  flow.bytes += worker.bytes();
  flow.ops += worker.ops();
  flow.seconds += worker.seconds();
  flow.latency.add(worker);
  if (flow.workers.empty()) flow.workers.push_back(&worker);
}

using Figures = std::vector<const pb::Measurement*>;

// By host.
std::map<std::string, std::vector<JobStats>> clones_of(const Job& job, const Figures& figures) {
  std::map<std::string, std::vector<JobStats>> clones;
  for (const pb::Measurement* measurement : figures) {
    if (measurement->lost_hosts_size() > 0) return {};
    for (const pb::HostFigure& host : measurement->hosts()) {
      std::vector<JobStats>& own = clones[host.name()];
      for (size_t i = 0; i < static_cast<size_t>(host.workers_size()); ++i) {
        if (own.size() == i) {
          own.push_back({.job = &job, .name = job.name(), .host = host.name()});
        }
        add_worker(own[i], *measurement, host.workers(static_cast<int>(i)));
      }
    }
  }
  for (auto& [host, own] : clones) {
    // fio lists the first clone, and then the others from the last, and numbers their logs so.
    if (!own.empty()) std::reverse(own.begin() + 1, own.end());
    for (size_t i = 0; i < own.size(); ++i) {
      own[i].clone = i;
      own[i].error = unmet_demand(own[i]).value_or(UnmetDemand()).error;
    }
  }
  return clones;
}

// A job that only makes its files has no figure, and is listed all the same.
void add_idle_clones(std::map<std::string, std::vector<JobStats>>& by_host, const Job& job,
                     const pb::Result& result) {
  if (!job.settings.is_on("create_only") || !has_status(result, RunStatus::kOk)) return;
  for (const pb::HostInfo& host : result.hosts()) {
    if (!job.clients.empty() && std::ranges::count(job.clients, host.name()) == 0) continue;
    for (size_t i = 0; i < job.clones(); ++i) {
      by_host[host.name()].push_back(
          {.job = &job, .name = job.name(), .host = host.name(), .clone = i});
    }
  }
}

void report_phase(RunStats& run_stats, size_t first_clone) {
  const size_t first_report = run_stats.reported.size();
  for (size_t i = first_clone; i < run_stats.clones.size(); ++i) {
    const JobStats& clone = run_stats.clones[i];
    if (!clone.job->settings.is_on("stats", true)) continue;
    JobStats* last =
        run_stats.reported.size() > first_report ? &run_stats.reported.back() : nullptr;
    if (last != nullptr && clone.job->settings.is_on("group_reporting") &&
        last->host == clone.host && last->job->group == clone.job->group) {
      last->add(clone);
    } else {
      run_stats.reported.push_back(clone);
    }
  }
  if (!run_stats.has_clients || run_stats.reported.size() < first_report + 2) return;
  JobStats all{.job = run_stats.reported[first_report].job, .name = "All clients", .clones = 0};
  for (size_t i = first_report; i < run_stats.reported.size(); ++i) all.add(run_stats.reported[i]);
  run_stats.reported.push_back(std::move(all));
}

// Jobs that run together see the same counters, so each phase is counted once.
std::vector<DeviceUse> device_uses(const JobList& list,
                                   const std::map<std::string, Figures>& by_name) {
  constexpr std::array kCounters = {"disk_reads",        "disk_writes",  "disk_read_merges",
                                    "disk_write_merges", "disk_read_ms", "disk_write_ms",
                                    "disk_queue_ms",     "disk_busy_ms", "disk_watched_ms"};
  using Totals = std::array<double, kCounters.size()>;
  std::map<std::pair<std::string, std::string>, std::map<size_t, Totals>> seen;
  for (const Job& job : list.jobs) {
    if (!by_name.contains(job.test_name) || !job.settings.is_on("disk_util", true)) continue;
    const pb::Measurement& measurement = *by_name.at(job.test_name).front();
    for (const pb::HostFigure& host : measurement.hosts()) {
      const auto& method = host.method().contains("disk") ? host.method() : measurement.method();
      if (!method.contains("disk") || !host.evidence().contains(kCounters[0])) continue;
      Totals& totals = seen[{host.name(), method.at("disk")}][job.phase];
      for (size_t i = 0; i < totals.size(); ++i) {
        totals.at(i) = std::max(totals.at(i), counter_of(host, kCounters.at(i)).value_or(0));
      }
    }
  }
  std::vector<DeviceUse> uses;
  for (const auto& [place, phases] : seen) {
    Totals sums{};
    for (const auto& [phase, totals] : phases) {
      std::ranges::transform(sums, totals, sums.begin(), std::plus());
    }
    DeviceUse& use = uses.emplace_back(DeviceUse{.name = place.second, .host = place.first});
    std::copy_n(sums.begin(), use.counts.size(), use.counts.begin());
    use.busy_percent = std::min(100.0, 100 * sums[7] / std::max(sums[8], 1.0));
  }
  return uses;
}

std::optional<double> idle_percent_of(const pb::Result& result) {
  double idle = 0;
  double all = 0;
  for (const pb::Measurement& measurement : result.results()) {
    if (!measurement.evidence().contains("machine_cpu_ticks")) continue;
    idle += measurement.evidence().at("machine_idle_ticks");
    all += measurement.evidence().at("machine_cpu_ticks");
  }
  return all > 0 ? std::optional(100 * idle / all) : std::nullopt;
}

}  // namespace

void Flow::add(const Flow& other) {
  bytes += other.bytes;
  ops += other.ops;
  seconds = std::max(seconds, other.seconds);
  latency.add(other.latency);
  workers.insert(workers.end(), other.workers.begin(), other.workers.end());
}

uint64_t Flow::milliseconds() const {
  return ops > 0 ? std::max<uint64_t>(std::llround(seconds * 1e3), 1) : 0;
}

Samples Flow::bandwidth_samples() const { return samples_of(*this, &pb::WorkerLog::bytes, kKiB); }
Samples Flow::iops_samples() const { return samples_of(*this, &pb::WorkerLog::ops, 1); }

void JobStats::add(const JobStats& other) {
  clones += other.clones;
  if (error == 0) error = other.error;
  read.add(other.read);
  write.add(other.write);
  trim.add(other.trim);
  flushes.add(other.flushes);
  seconds += other.seconds;
  for (const auto& [what, amount] : other.usage) usage[what] += amount;
}

Flow JobStats::mixed() const {
  Flow both = read;
  both.add(write);
  both.add(trim);
  return both;
}

std::vector<std::pair<std::string, Flow>> JobStats::flows() const {
  const std::string shown = unified_reporting(*job);
  if (shown == "mixed") return {{"mixed", mixed()}};
  std::vector<std::pair<std::string, Flow>> all = {
      {"read", read}, {"write", write}, {"trim", trim}};
  if (shown == "both") all.emplace_back("mixed", mixed());
  return all;
}

double JobStats::used(const std::string& what) const {
  return usage.contains(what) ? usage.at(what) : 0;
}

std::vector<std::pair<std::string, double>> JobStats::depths() const {
  std::vector<std::pair<std::string, double>> shares;
  double all = 0;
  for (int depth = 1; depth <= 64; depth *= 2) {
    const std::string label = std::to_string(depth);
    all += shares.emplace_back(depth < 64 ? label : ">=64", used("ops_at_depth_" + label)).second;
  }
  for (auto& [label, share] : shares) share *= 100 / std::max(all, 1.0);
  return shares;
}

double JobStats::settled(const std::string& what) const {
  return settling != nullptr ? counter_of(*settling, what).value_or(0) : 0;
}

double JobStats::cpu_percent(const std::string& what) const {
  return seconds > 0 ? 100 * used(what) / seconds : 0;
}

std::vector<Flow> RunStats::flows_of_group(const JobStats& member, const std::string& name) const {
  std::vector<Flow> flows;
  const auto group = reported_by_group.find({member.host, member.job->group});
  if (group == reported_by_group.end()) return flows;
  for (const size_t place : group->second) {
    const JobStats& other = reported[place];
    for (const Flow* flow : other.directions()) {
      const char* own = flow == &other.read ? "read" : flow == &other.write ? "write" : "trim";
      if ((name != "mixed" && name != own) || flow->ops == 0) continue;
      flows.push_back({.bytes = flow->bytes, .ops = flow->ops, .seconds = flow->seconds});
    }
  }
  return flows;
}

double RunStats::share_of_group(const JobStats& member, const std::string& name,
                                const Flow& flow) const {
  Flow group;
  for (const Flow& part : flows_of_group(member, name)) group.add(part);
  if (group.bytes == 0) return 0;
  return std::min(100.0, 100 * flow.bandwidth_samples().mean * kKiB / group.bytes_per_s());
}

RunStats gather_stats(const JobList& list, const pb::Result& result, bool has_clients) {
  std::map<std::string, Figures> by_name;
  for (const pb::Measurement& measurement : result.results()) {
    by_name[param_text(measurement, "name")].push_back(&measurement);
  }
  RunStats run_stats{.devices = device_uses(list, by_name),
                     .has_clients = has_clients,
                     .idle_percent = idle_percent_of(result)};
  for (auto job = list.jobs.begin(); job != list.jobs.end();) {
    std::map<std::string, std::vector<JobStats>> by_host;
    for (const size_t phase = job->phase; job != list.jobs.end() && job->phase == phase; ++job) {
      add_idle_clones(by_host, *job, result);
      for (auto& [host, clones] : clones_of(*job, by_name[job->test_name])) {
        std::ranges::move(clones, std::back_inserter(by_host[host]));
      }
    }
    const size_t first = run_stats.clones.size();
    for (const pb::HostInfo& host : result.hosts()) {
      std::ranges::move(by_host[host.name()], std::back_inserter(run_stats.clones));
    }
    report_phase(run_stats, first);
  }
  for (size_t place = 0; place < run_stats.reported.size(); ++place) {
    const JobStats& stats = run_stats.reported[place];
    run_stats.reported_by_group[{stats.host, stats.job->group}].push_back(place);
  }
  return run_stats;
}

}  // namespace lockstep::fio
