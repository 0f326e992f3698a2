#include "controller/frontends/fio/logs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/files.h"
#include "common/units.h"
#include "controller/frontends/fio/block_sizes.h"
#include "controller/storage/file_names.h"

namespace lockstep::fio {
namespace {

enum class Logged : uint8_t { kBandwidth, kIops, kLatency, kHistograms, kNothing };

struct LogKind {
  const char* option;
  const char* suffix;
  Logged logged;
};

// Submission is not timed by itself, so that log is empty, as fio's is for most engines.
constexpr std::array<LogKind, 6> kLogKinds = {
    {{"write_bw_log", "bw", Logged::kBandwidth},
     {"write_iops_log", "iops", Logged::kIops},
     {"write_lat_log", "lat", Logged::kLatency},
     {"write_lat_log", "clat", Logged::kLatency},
     {"write_lat_log", "slat", Logged::kNothing},
     {"write_hist_log", "clat_hist", Logged::kHistograms}}};

std::string log_path(const Job& job, const LogKind& kind, size_t clone) {
  const std::string prefix = job.settings.text(kind.option);
  const bool numbered = job.settings.is_on("per_job_logs", true);
  return fmt::format("{}_{}{}.log", prefix.empty() ? job.name() : prefix, kind.suffix,
                     numbered ? fmt::format(".{}", job.first_clone + clone) : "");
}

struct LogEntry {
  double at_s = 0;
  double value = 0;
  int direction = 0;
  double block = 0;
  double offset = 0;
};

void add_operations(std::vector<LogEntry>& entries, const pb::WorkerLog& log, Logged logged,
                    int direction) {
  for (int i = 0; i < log.end_s_size(); ++i) {
    double value = logged == Logged::kIops ? 1 : log.max_ns(i);
    if (logged == Logged::kBandwidth) value = log.bytes(i) / kKiB * 1e9 / std::max(value, 1.0);
    entries.push_back({log.end_s(i), value, direction, log.bytes(i), log.offsets(i)});
  }
}

void add_steps(std::vector<LogEntry>& entries, const pb::WorkerLog& log, Logged logged,
               int direction, bool worst) {
  for (int i = 0; i < log.end_s_size(); ++i) {
    const double seconds = log.end_s(i) - (i > 0 ? log.end_s(i - 1) : 0);
    // The rate in a sliver at the end would be noise.
    if (seconds < log.end_s(0) / 2 || seconds <= 0) continue;
    if (logged == Logged::kLatency && log.ops(i) == 0) continue;
    double value = (logged == Logged::kIops ? log.ops(i) : log.bytes(i) / kKiB) / seconds;
    if (logged == Logged::kLatency) value = worst ? log.max_ns(i) : log.mean_ns(i);
    entries.push_back({log.end_s(i), value, direction});
  }
}

// fio's 1,856 bins are 64 for each power of two; each step of coarseness joins them in pairs.
std::string histogram_bins(const pb::Distribution& histogram, uint64_t coarseness) {
  constexpr uint64_t kBins = 1856;
  std::vector<uint64_t> bins(kBins >> coarseness);
  for (int i = 0; i < histogram.counts_size(); ++i) {
    const auto ns = static_cast<uint64_t>(histogram.values_ns(i));
    const uint64_t shift = std::bit_width(ns | 64) - 7;
    bins[std::min((shift * 64) + (ns >> shift), kBins - 1) >> coarseness] +=
        static_cast<uint64_t>(histogram.counts(i));
  }
  return fmt::to_string(fmt::join(bins, ", "));
}

std::string histogram_log_text(const JobStats& clone) {
  const JobSettings& settings = clone.job->settings;
  const double zero_s = settings.is_on("log_unix_epoch") ? clone.began_unix_s : 0;
  std::multimap<uint64_t, std::string> lines;
  for (const Direction direction : {kRead, kWrite, kTrim}) {
    const Flow* flow = clone.directions().at(direction);
    if (flow->workers.empty()) continue;
    const pb::WorkerLog& log = flow->workers.front()->latencies();
    for (int i = 0; i < std::min(log.end_s_size(), log.histograms_size()); ++i) {
      const auto ms = static_cast<uint64_t>(((zero_s + log.end_s(i)) * 1e3) + 1e-3);
      lines.emplace(
          ms,
          fmt::format("{}, {}, {:.0f}, {}\n", ms, int{direction}, flow->bytes / flow->ops,
                      histogram_bins(log.histograms(i), settings.integer("log_hist_coarseness"))));
    }
  }
  std::string text;
  for (const auto& [ms, line] : lines) text += line;
  return text;
}

std::string log_text(const JobStats& clone, Logged logged) {
  if (logged == Logged::kHistograms) return histogram_log_text(clone);
  const JobSettings& settings = clone.job->settings;
  std::vector<LogEntry> entries;
  for (const Direction direction : {kRead, kWrite, kTrim}) {
    const Flow* flow = clone.directions().at(direction);
    if (logged == Logged::kNothing || flow->workers.empty()) continue;
    const pb::WorkerFigure& worker = *flow->workers.front();
    if (worker.has_operations()) {
      add_operations(entries, worker.operations(), logged, direction);
    } else {
      add_steps(entries, worker.steps(), logged, direction, logs_maxima(settings));
    }
  }
  std::ranges::stable_sort(entries, {}, &LogEntry::at_s);
  const double zero_s = settings.is_on("log_unix_epoch") ? clone.began_unix_s : 0;
  const bool with_offsets = settings.is_on("log_offset");
  std::string text;
  for (const LogEntry& entry : entries) {
    text += fmt::format("{}, {}, {}, {:.0f}, {}0\n",
                        static_cast<uint64_t>(((zero_s + entry.at_s) * 1e3) + 1e-3),
                        std::llround(entry.value), entry.direction, entry.block,
                        with_offsets ? fmt::format("{:.0f}, ", entry.offset) : "");
  }
  return text;
}

}  // namespace

std::vector<std::string> checked_log_paths(const JobList& list) {
  std::vector<std::string> paths;
  for (const Job& job : list.jobs) {
    for (const LogKind& kind : kLogKinds) {
      if (!job.settings.has(kind.option)) continue;
      job.settings.read(kind.option,
                        [&](const std::string&) { check_replaceable(log_path(job, kind, 0)); });
      for (uint64_t clone = 0; clone < job.clones(); ++clone)
        paths.push_back(log_path(job, kind, clone));
    }
  }
  return paths;
}

std::map<std::string, std::string> render_logs(const Report& report) {
  std::vector<std::string> hosts;
  for (const pb::HostInfo& host : report.result.hosts()) hosts.push_back(host.name());
  const std::map<std::string, std::string> short_names = short_host_names(hosts);
  std::map<std::string, std::string> logs;
  for (const JobStats& clone : report.run_stats.clones) {
    for (const LogKind& kind : kLogKinds) {
      if (!clone.job->settings.has(kind.option)) continue;
      const std::string host = report.run_stats.has_clients ? "." + short_names.at(clone.host) : "";
      logs[log_path(*clone.job, kind, clone.clone) + host] += log_text(clone, kind.logged);
    }
  }
  return logs;
}

}  // namespace lockstep::fio
