#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/units.h"
#include "controller/frontends/fio/report.h"

namespace lockstep::fio {
namespace {

// A semicolon would shift every later column.
std::string as_column(const std::string& text) {
  std::string column = printable(text);
  std::ranges::replace(column, ';', ',');
  return column;
}

std::string latency_columns(const Latencies& latency) {
  return fmt::format(";{:.0f};{:.0f};{:f};{:f}", std::floor(latency.min() / 1e3),
                     std::floor(latency.max() / 1e3), latency.mean() / 1e3, latency.stddev() / 1e3);
}

std::string flow_columns(const Report& report, const JobStats& stats, const std::string& name,
                         const Flow& flow, uint64_t version) {
  std::string text = fmt::format(";{:.0f};{:.0f};{:.0f};{}", std::floor(flow.bytes / kKiB),
                                 std::floor(flow.bytes_per_s() / kKiB),
                                 std::floor(flow.ops_per_s()), flow.milliseconds());
  text += latency_columns({}) + latency_columns(flow.latency);
  const JobSettings& settings = stats.job->settings;
  std::vector<double> percents;
  if (settings.is_on("clat_percentiles", true) || settings.is_on("lat_percentiles")) {
    percents = percentiles_of(*stats.job);
  }
  for (size_t i = 0; i < kMostPercentiles; ++i) {
    text += i >= percents.size()
                ? ";0%=0"
                : fmt::format(";{:f}%={:.0f}", percents[i],
                              std::floor(flow.latency.percentile(percents[i]) / 1e3));
  }
  const Samples bandwidth = flow.bandwidth_samples();
  text += latency_columns(flow.latency) +
          fmt::format(";{:.0f};{:.0f};{:f}%;{:f};{:f}", bandwidth.min, bandwidth.max,
                      report.run_stats.share_of_group(stats, name, flow), bandwidth.mean,
                      bandwidth.stddev);
  if (version < 5) return text;
  const Samples iops = flow.iops_samples();
  return text + fmt::format(";{};{:.0f};{:.0f};{:f};{:f};{}", bandwidth.count, iops.min, iops.max,
                            iops.mean, iops.stddev, iops.count);
}

std::string terse_line(const Report& report, const JobStats& stats, uint64_t version) {
  std::string line =
      fmt::format("{}{};{};{};{}", version, version > 2 ? std::string(";") + kVersion : "",
                  as_column(stats.name), stats.job->group, stats.error);
  // Reads and writes as one take the columns of the reads.
  std::vector<std::pair<std::string, Flow>> flows = stats.flows();
  flows.resize(std::max<size_t>(flows.size(), 3), {"trim", {}});
  if (version == 3) flows.erase(flows.begin() + 2);
  for (const auto& [name, flow] : flows) line += flow_columns(report, stats, name, flow, version);
  line += fmt::format(";{:f}%;{:f}%;{:.0f};{:.0f};{:.0f}", stats.cpu_percent("user_s"),
                      stats.cpu_percent("system_s"), stats.used("switches"),
                      stats.used("major_faults"), stats.used("minor_faults"));
  for (const auto& [label, percent] : stats.depths()) line += fmt::format(";{:.1f}%", percent);
  const Latencies latency = stats.mixed().latency;
  auto classes = latency.classes(1us);
  for (const auto& [label, percent] : latency.classes(1ns)) classes[0].second += percent;
  std::ranges::copy(latency.classes(1ms), std::back_inserter(classes));
  for (const auto& [label, percent] : classes) line += fmt::format(";{:.2f}%", percent);
  for (const DeviceUse& use : report.run_stats.devices) {
    if (version == 2 || report.run_stats.has_clients) break;
    line += fmt::format(";{};{};{:.2f}%", use.name, fmt::join(use.counts, ";"), use.busy_percent);
  }
  if (stats.job->settings.has("description")) {
    line += (version == 2 ? "\n" : ";") + as_column(stats.job->settings.text("description"));
  }
  return line + "\n";
}

}  // namespace

std::string terse_text(const Report& report, uint64_t version) {
  std::string text;
  for (const JobStats& stats : report.run_stats.reported)
    text += terse_line(report, stats, version);
  return text;
}

}  // namespace lockstep::fio
