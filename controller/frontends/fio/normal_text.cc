#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/frontends/fio/block_sizes.h"
#include "controller/frontends/fio/report.h"

namespace lockstep::fio {
namespace {

// Numbers of at most so many characters, as in 9999, 10.0k and 100k.
class ShortNumbers {
 public:
  explicit ShortNumbers(const Job& job)
      : width_(static_cast<int>(job.settings.integer("significant_figures", 4))) {}

  std::string count(double value) const { return scaled(value, 1000, "k", ""); }
  std::string binary(double bytes) const { return scaled(bytes, 1024, "K", "i") + "B"; }
  std::string decimal(double bytes) const { return count(bytes) + "B"; }

 private:
  std::string scaled(double value, double kilo, const std::string& first, const char* mark) const {
    const std::string prefixes = first + "MGTPE";
    size_t power = 0;
    const double limit = std::pow(10, std::max(width_, 3));
    for (; std::round(value) >= limit && power < prefixes.size(); ++power) value /= kilo;
    if (power == 0) return fmt::format("{:.0f}", std::floor(value));
    const auto digits = static_cast<int>(fmt::formatted_size("{:.0f}", value));
    return fmt::format("{:.{}f}{}{}", value, std::max(width_ - digits - 1, 0), prefixes[power - 1],
                       mark);
  }

  int width_;
};

// The coarsest unit in which little is lost. Scripts that ignore the unit count on fio's choice.
std::pair<const char*, double> time_unit(double least, double most, double spread = INFINITY) {
  const auto suits = [&](double unit) {
    return least > 2 * unit && most >= 100 * unit && spread > unit;
  };
  if (suits(1e6)) return {"msec", 1e6};
  return suits(1e3) ? std::pair("usec", 1e3) : std::pair("nsec", 1.0);
}

std::string latency_line(const char* name, const Latencies& latency) {
  const auto [unit, ns] = time_unit(latency.min(), latency.max(), latency.stddev());
  return fmt::format("    {:>4} ({}): min={:.0f}, max={:.0f}, avg={:5.2f}, stdev={:5.2f}\n", name,
                     unit, std::floor(latency.min() / ns), std::floor(latency.max() / ns),
                     latency.mean() / ns, latency.stddev() / ns);
}

std::string percentile_lines(const char* name, const Latencies& latency, const Job& job) {
  const std::vector<double> percents = percentiles_of(job);
  const double most = latency.percentile(percents.back());
  const auto [unit, ns] = time_unit(latency.percentile(percents.front()), most);
  size_t decimals = 2;
  for (const double percent : percents) {
    const std::string plain = fmt::format("{}", percent);
    decimals = std::max(decimals, plain.size() - std::min(plain.size() - 1, plain.find('.')) - 1);
  }
  const size_t width = std::max<size_t>(5, fmt::formatted_size("{:.0f}", std::ceil(most / ns)));
  const size_t in_line = 73 / (decimals + width + 10);
  std::string text = fmt::format("    {} percentiles ({}):", name, unit);
  for (size_t i = 0; i < percents.size(); ++i) {
    text += fmt::format("{}{} {:{}.{}f}th=[{:{}.0f}]", i > 0 ? "," : "",
                        i % in_line == 0 ? "\n     |" : "", percents[i], decimals + 3, decimals,
                        std::ceil(latency.percentile(percents[i]) / ns), width);
  }
  return text + "\n";
}

std::string flow_lines(const Report& report, const JobStats& stats, const std::string& name,
                       const Flow& flow) {
  const Job& job = *stats.job;
  const ShortNumbers show(job);
  std::string text =
      fmt::format("  {}: IOPS={}, BW={}/s ({}/s)({}/{}msec)\n", name, show.count(flow.ops_per_s()),
                  show.binary(flow.bytes_per_s()), show.decimal(flow.bytes_per_s()),
                  show.binary(flow.bytes), flow.milliseconds());
  text += latency_line("clat", flow.latency) + latency_line("lat", flow.latency);
  if (job.settings.is_on("clat_percentiles", true)) {
    text += percentile_lines("clat", flow.latency, job);
  }
  if (job.settings.is_on("lat_percentiles")) text += percentile_lines("lat", flow.latency, job);
  const Samples bandwidth = flow.bandwidth_samples();
  if (bandwidth.count == 0) return text;
  const double unit = bandwidth.mean >= 1e6 ? kKiB : 1;
  text += fmt::format(
      "   bw (  {}iB/s): min={:5.0f}, max={:5.0f}, per={:.2f}%, avg={:5.2f}, stdev={:5.2f}, "
      "samples={}\n",
      unit > 1 ? 'M' : 'K', bandwidth.min / unit, bandwidth.max / unit,
      report.run_stats.share_of_group(stats, name, flow), bandwidth.mean / unit,
      bandwidth.stddev / unit, bandwidth.count);
  const Samples iops = flow.iops_samples();
  return text + fmt::format(
                    "   iops        : min={:5.0f}, max={:5.0f}, avg={:5.2f}, "
                    "stdev={:5.2f}, samples={}\n",
                    iops.min, iops.max, iops.mean, iops.stddev, iops.count);
}

std::string class_lines(const Latencies& latency) {
  std::string text;
  for (const auto& [name, unit] :
       {std::pair<const char*, Nanos>{"nsec", 1ns}, {"usec", 1us}, {"msec", 1ms}}) {
    size_t shown = 0;
    for (const auto& [label, percent] : latency.classes(unit)) {
      if (percent == 0) continue;
      text += shown++ % 5 == 0 ? fmt::format("\n  lat ({})   : ", name) : ", ";
      text += fmt::format("{}={:.2f}%", label, std::max(percent, 0.01));
    }
  }
  return text.empty() ? "" : text.substr(1) + "\n";
}

std::string host_mark(const Report& report, const std::string& host) {
  return report.run_stats.has_clients && !host.empty() ? "<" + printable(host) + "> " : "";
}

std::string steady_state_line(const JobStats& stats) {
  if (stats.settling == nullptr) return "";
  const std::string line =
      fmt::format("  steadystate  : attained={}", stats.settled("settled") > 0 ? "yes" : "no");
  if (stats.settled("settling_to_s") == 0) return line + "\n";
  const ShortNumbers show(*stats.job);
  const std::string rule = stats.job->settings.text("steadystate");
  const double bytes_per_s = stats.settled("settling_bytes_per_s");
  return fmt::format("{}, bw={}/s ({}/s), iops={}, {} {}={:.3f}{}\n", line,
                     show.binary(bytes_per_s), show.decimal(bytes_per_s),
                     show.count(stats.settled("settling_ops_per_s")),
                     rule.starts_with("bw") ? "bw" : "iops",
                     rule.find("slope") != std::string::npos ? "slope" : "mean dev",
                     stats.settled("settling_criterion"), rule.ends_with('%') ? "%" : "");
}

std::string job_lines(const Report& report, const JobStats& stats) {
  const Job& job = *stats.job;
  std::string text = fmt::format("{}\n{}: (groupid={}, jobs={}): err={:2}: pid=0: {}\n",
                                 host_mark(report, stats.host), printable(stats.name), job.group,
                                 stats.clones, stats.error, report.time_text());
  if (job.settings.has("description")) {
    text += fmt::format("  Description  : [{}]\n", printable(job.settings.text("description")));
  }
  for (const auto& [name, flow] : stats.flows()) {
    if (flow.ops > 0) text += flow_lines(report, stats, name, flow);
  }
  text += class_lines(stats.mixed().latency);
  if (stats.flushes.count() > 0) {
    text += "  fsync/fdatasync/sync_file_range:\n" + latency_line("sync", stats.flushes) +
            percentile_lines("sync", stats.flushes, job);
  }
  std::vector<std::string> depths;
  for (const auto& [label, percent] : stats.depths())
    depths.push_back(fmt::format("{}={:.1f}%", label, percent));
  return text +
         fmt::format(
             "  cpu          : usr={:.2f}%, sys={:.2f}%, ctx={:.0f}, majf={:.0f}, minf={:.0f}\n"
             "  IO depths    : {}\n"
             "     issued rwts: total={:.0f},{:.0f},{:.0f},{} short=0,0,0,0 dropped=0,0,0,0\n",
             stats.cpu_percent("user_s"), stats.cpu_percent("system_s"), stats.used("switches"),
             stats.used("major_faults"), stats.used("minor_faults"), join(depths, ", "),
             stats.read.ops, stats.write.ops, stats.trim.ops, stats.flushes.count()) +
         steady_state_line(stats);
}

std::string group_lines(const Report& report, const JobStats& member) {
  const ShortNumbers show(*member.job);
  std::string text = fmt::format("{}\nRun status group {} (all jobs):\n",
                                 host_mark(report, member.host), member.job->group);
  for (const auto& [name, own] : member.flows()) {
    const std::vector<Flow> flows = report.run_stats.flows_of_group(member, name);
    if (flows.empty()) continue;
    Flow all;
    for (const Flow& flow : flows) all.add(flow);
    const auto [slowest, fastest] = std::ranges::minmax(flows, {}, &Flow::bytes_per_s);
    std::string title = name;
    std::ranges::transform(title, title.begin(), ::toupper);
    text +=
        fmt::format("{:>7}: bw={}/s ({}/s), {}/s-{}/s ({}/s-{}/s), io={} ({}), run={}-{}msec\n",
                    title, show.binary(all.bytes_per_s()), show.decimal(all.bytes_per_s()),
                    show.binary(slowest.bytes_per_s()), show.binary(fastest.bytes_per_s()),
                    show.decimal(slowest.bytes_per_s()), show.decimal(fastest.bytes_per_s()),
                    show.binary(all.bytes), show.decimal(all.bytes),
                    std::ranges::min(flows, {}, &Flow::seconds).milliseconds(), all.milliseconds());
  }
  return text;
}

}  // namespace

std::string normal_preamble(const Report& report) {
  std::string text;
  size_t threads = 0;
  for (const Job& job : report.list.jobs) {
    const ShortNumbers show(job);
    const auto range = [&](Direction direction) {
      const BlockSizes sizes = block_sizes(job.settings, direction);
      return show.binary(static_cast<double>(sizes.least())) + "-" +
             show.binary(static_cast<double>(sizes.most()));
    };
    text += fmt::format(
        "{0}: (g={1}): rw={2}, bs=(R) {3}, (W) {4}, (T) {8}, ioengine={5}, "
        "iodepth={6}\n{7}",
        printable(job.name()), job.group, split(job.settings.text("rw", "read"), ':')[0],
        range(kRead), range(kWrite), job.settings.text("ioengine", "psync"),
        job.settings.integer("iodepth", 1), job.clones() > 1 ? "...\n" : "", range(kTrim));
    threads += job.clones();
  }
  return text + fmt::format("{}\nStarting {}\n", kVersion, counted(threads, "thread"));
}

std::string normal_text(const Report& report) {
  std::string text;
  for (const JobStats& stats : report.run_stats.reported) text += job_lines(report, stats);
  std::set<std::pair<std::string, size_t>> summarised;
  for (const JobStats& stats : report.run_stats.reported) {
    // With many clients, the totals stand last.
    if (!stats.host.empty() && summarised.emplace(stats.host, stats.job->group).second) {
      text += group_lines(report, stats);
    }
  }
  for (const JobStats& stats : report.run_stats.reported) {
    if (stats.host.empty()) text += "<All clients> " + group_lines(report, stats);
  }
  if (report.shows_idleness && report.run_stats.idle_percent) {
    text += fmt::format("\nCPU idleness:\n  system: {:.2f}%\n", *report.run_stats.idle_percent);
  }
  if (!report.run_stats.devices.empty()) text += "\nDisk stats (read/write):\n";
  for (const DeviceUse& use : report.run_stats.devices) {
    const auto& counts = use.counts;
    text += fmt::format("  {}{}: ios={}/{}, merge={}/{}, ticks={}/{}, in_queue={}, util={:.2f}%\n",
                        host_mark(report, use.host), use.name, counts[0], counts[1], counts[2],
                        counts[3], counts[4], counts[5], counts[6], use.busy_percent);
  }
  return text;
}

}  // namespace lockstep::fio
