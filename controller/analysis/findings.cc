#include "controller/analysis/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/sources.h"

namespace lockstep {
namespace {

constexpr double kShortRunSeconds = 2;
constexpr double kAdvisedRunSeconds = 5;
constexpr double kLateShareOfWindow = 0.02;
constexpr double kStragglerShareOfPeers = 0.6;
// Over less time than this, one turn on a CPU makes a host look slow.
constexpr double kStragglerLeastSeconds = 0.5;
constexpr double kBusyShare = 0.95;
constexpr double kAchievedShare = 0.95;
constexpr Nanos kShortestStall = 2s;

}  // namespace

void add_finding(pb::Measurement& measurement, const std::string& code, const std::string& message,
                 const std::vector<std::string>& hosts) {
  pb::Finding& finding = *measurement.add_findings();
  finding.set_code(code);
  finding.set_message(printable(message));
  for (const std::string& host : hosts) finding.add_hosts(host);
}

bool has_finding(const pb::Measurement& measurement, const std::string& code) {
  return std::ranges::any_of(measurement.findings(),
                             [&](const pb::Finding& finding) { return finding.code() == code; });
}

void withdraw_findings(pb::Measurement& measurement, const std::string& code) {
  auto& findings = *measurement.mutable_findings();
  const auto has_code = [&](const pb::Finding& finding) { return finding.code() == code; };
  findings.erase(std::remove_if(findings.begin(), findings.end(), has_code), findings.end());
}

void inherit_doubts(pb::Measurement& figure, const pb::Measurement& part) {
  for (const pb::Finding& finding : part.findings()) {
    if (!has_finding(figure, finding.code())) *figure.add_findings() = finding;
  }
  if (!part.has_source()) return;
  if (!figure.has_source() || source_named(part.source()) < source_named(figure.source())) {
    figure.set_source(part.source());
  }
}

void find_late_start(pb::Measurement& measurement, const std::vector<Trace>& traces) {
  const double limit_s = kLateShareOfWindow * measurement.window_s();
  std::set<std::string> late;
  for (const Trace& trace : traces) {
    if (trace.start_s() <= limit_s) continue;
    late.insert(measurement.hosts(static_cast<int>(trace.host_position())).name());
  }
  if (late.empty()) return;
  add_finding(
      measurement, "late-start",
      fmt::format("workers started up to {} apart, in a window of {}; run for longer, or "
                  "use no more workers than there are CPUs",
                  format_ns(measurement.start_skew_ns()), format_ns(measurement.window_s() * 1e9)),
      {late.begin(), late.end()});
}

void find_stalled(pb::Measurement& measurement, const GroupRecord& record) {
  Nanos longest{0};
  std::vector<std::string> hosts;
  for (const HostRecord& host : record.hosts) {
    const Nanos stall(host.record.longest_stall_ns());
    if (stall < kShortestStall) continue;
    longest = std::max(longest, stall);
    hosts.push_back(host.name);
  }
  if (hosts.empty()) return;
  (*measurement.mutable_evidence())["longest_stall_s"] = to_seconds(longest);
  add_finding(measurement, "stalled",
              fmt::format("I/O made no headway for {}, then went on", format_duration(longest)),
              hosts);
}

void find_short_run(pb::Measurement& measurement) {
  if (!measurement.has_value() || measurement.window_s() >= kShortRunSeconds) return;
  // Every window is a little shorter than its phase, so the advice leaves room.
  add_finding(
      measurement, "short-run",
      fmt::format("the figure covers only {}; raise --size or --duration to cover {} s or more",
                  format_ns(measurement.window_s() * 1e9), kAdvisedRunSeconds));
}

void find_straggler(pb::Measurement& measurement) {
  if (measurement.headline() != "together" || measurement.window_s() < kStragglerLeastSeconds) {
    return;
  }
  std::vector<double> rates;
  std::vector<std::string> names;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (host.workers().empty()) continue;
    rates.push_back(host.value() / host.workers_size());
    names.push_back(host.name());
  }
  if (rates.size() < 2) return;
  const double peers = rates.size() == 2 ? std::ranges::max(rates) : median(rates);
  std::vector<std::string> slow;
  for (size_t i = 0; i < rates.size(); ++i) {
    if (rates[i] < kStragglerShareOfPeers * peers) slow.push_back(names[i]);
  }
  if (slow.empty()) return;
  add_finding(measurement, "straggler",
              fmt::format("as little as {} a worker, where its peers reached {}; check that "
                          "host's link, mount and load",
                          format_value(std::ranges::min(rates), measurement.unit()),
                          format_value(peers, measurement.unit())),
              slow);
}

void find_cpu_bound(pb::Measurement& measurement, const GroupRecord& record) {
  std::vector<std::string> hosts;
  for (const HostRecord& host : record.hosts) {
    double busy_ns = 0;
    double timed_ns = 0;
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        busy_ns += static_cast<double>(track.cpu_ns() + track.cpu_wait_ns());
        timed_ns += static_cast<double>(track.end_at_ns() - track.start_at_ns());
      }
    }
    // A few milliseconds are mostly the cost of waking up.
    if (timed_ns > 50e6 && busy_ns >= kBusyShare * timed_ns) hosts.push_back(host.name);
  }
  if (hosts.empty()) return;
  add_finding(measurement, "cpu-bound",
              "workers had no CPU to spare, so the figure may be the client's limit; use larger "
              "blocks, more CPUs or more hosts",
              hosts);
}

void find_rate_missed(pb::Measurement& measurement) {
  // Random arrivals bring a few more or fewer than their rate, by chance alone.
  const double chance = measurement.params().contains("arrivals") && measurement.ops() > 0
                            ? std::min(3 / std::sqrt(measurement.ops()), 0.5)
                            : 0;
  const double least_share = std::min(kAchievedShare, 1 - chance);
  // The clock stopped partway through an operation's interval, and there were few of them.
  if (measurement.has_offered() && least_share * measurement.value() > measurement.offered() &&
      !has_finding(measurement, "short-run")) {
    add_finding(measurement, "short-run",
                fmt::format("with only {}, more seems achieved than was offered; raise --duration",
                            counted(std::llround(measurement.ops()), "operation")));
  }
  if (!measurement.has_value() || measurement.value() >= least_share * measurement.offered()) {
    return;
  }
  add_finding(measurement, "rate-missed",
              fmt::format("{} was offered and {} achieved; latency includes the wait in the queue",
                          format_value(measurement.offered(), measurement.unit()),
                          format_value(measurement.value(), measurement.unit())));
}

}  // namespace lockstep
