#include "controller/analysis/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/repeated_field.h"
#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/finding_words.h"
#include "controller/analysis/limit_rules.h"
#include "controller/analysis/sources.h"

namespace lockstep {
namespace {

constexpr double kShortRunSeconds = 2;
constexpr double kLateShareOfWindow = 0.02;
constexpr double kStragglerShareOfPeers = 0.6;
// Over less time than this, one turn on a CPU makes a host look slow.
constexpr double kStragglerLeastSeconds = 0.5;
constexpr double kBusyShare = 0.95;
constexpr double kAchievedShare = 0.95;
constexpr Nanos kShortestStall = 2s;

}  // namespace

void add_finding(pb::Measurement& measurement, Cause cause, const Facts& facts,
                 const std::vector<std::string>& hosts, Remedy remedy) {
  pb::Finding& finding = *measurement.add_findings();
  finding.set_code(std::string(cause.words->code));
  finding.set_cause(std::string(cause.words->cause));
  if (!remedy.name.empty()) finding.set_remedy(std::string(remedy.name));
  for (const auto& [name, fact] : facts) {
    google::protobuf::Value& value = (*finding.mutable_facts()->mutable_fields())[name];
    if (const auto* number = std::get_if<double>(&fact)) {
      // JSON has no word for anything else.
      value.set_number_value(std::isfinite(*number) ? *number : 0);
    } else {
      value.set_string_value(printable(std::get<std::string>(fact)));
    }
  }
  for (const std::string& host : hosts) finding.add_hosts(host);
  finding.set_message(word_finding(finding, measurement).value_or(std::string(cause.words->what)));
}

bool has_finding(const pb::Measurement& measurement, const std::string& code) {
  return std::ranges::any_of(measurement.findings(),
                             [&](const pb::Finding& finding) { return finding.code() == code; });
}

void withdraw_findings(pb::Measurement& measurement, const std::string& code) {
  erase_where(*measurement.mutable_findings(),
              [&](const pb::Finding& finding) { return finding.code() == code; });
}

void inherit_doubts(pb::Measurement& figure, const pb::Measurement& part) {
  for (const pb::Finding& finding : part.findings()) {
    if (!has_finding(figure, finding.code())) *figure.add_findings() = finding;
  }
  if (!part.has_source()) return;
  const ShareBounds own = cached_share_of(figure.has_cached_share() ? figure : part);
  const ShareBounds other = cached_share_of(part);
  set_cached_share(figure, {std::min(own.low, other.low), std::max(own.high, other.high)});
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
  add_finding(measurement, "start-skew",
              {{"skew_ns", measurement.start_skew_ns()}, {"window_s", measurement.window_s()}},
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
  add_finding(measurement, "no-headway", {{"stall_s", to_seconds(longest)}}, hosts);
}

void find_short_run(pb::Measurement& measurement, Remedy remedy) {
  if (!measurement.has_value() || measurement.window_s() >= kShortRunSeconds) return;
  add_finding(measurement, "short-window", {{"window_s", measurement.window_s()}}, {}, remedy);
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
  add_finding(measurement, "slow-workers",
              {{"worker_rate", std::ranges::min(rates)}, {"peer_rate", peers}}, slow);
}

void find_cpu_bound(pb::Measurement& measurement, const GroupRecord& record) {
  std::vector<std::string> hosts;
  for (const HostRecord& host : record.hosts) {
    if (HostSignals(host.record).worker_cpu_share() >= kBusyShare) hosts.push_back(host.name);
  }
  if (hosts.empty()) return;
  add_finding(measurement, "busy-workers", {}, hosts);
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
    add_finding(measurement, "few-operations", {{"ops", measurement.ops()}});
  }
  if (!measurement.has_value() || measurement.value() >= least_share * measurement.offered()) {
    return;
  }
  add_finding(measurement, "offer-missed",
              {{"offered_rate", measurement.offered()}, {"achieved_rate", measurement.value()}});
}

}  // namespace lockstep
