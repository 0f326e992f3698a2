#include "controller/families/net/mesh_total.h"

#include "common/statistics.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"

namespace lockstep {

void MeshTotal::add(const RoundResult& round) {
  for (const HostRecord& host : round.record.hosts) {
    HostTotal& total = hosts_[host.host];
    total.name = host.name;
    for (const pb::Counter& counter : host.record.counters()) {
      if (counter.name().starts_with("rdma_")) total.counters[counter.name()] += counter.value();
    }
    for (const pb::Lane& lane : host.record.lanes()) total.latency.merge(lane.latency());
  }
  const pb::Measurement& next = round.total;
  if (next.window_s() <= 0) return;
  if (next.has_limit())
    limits_.emplace(next.value() / static_cast<double>(round.pairs.size()), next.limit());
  rounds_.set_bytes(rounds_.bytes() + next.bytes());
  rounds_.set_ops(rounds_.ops() + next.ops());
  rounds_.set_start_skew_ns(std::max(rounds_.start_skew_ns(), next.start_skew_ns()));
  rounds_.set_clock_error_ns(std::max(rounds_.clock_error_ns(), next.clock_error_ns()));
  if (rounds_.window_s() == 0 || next.window_s() < rounds_.window_s()) {
    rounds_.set_window_s(next.window_s());
  }
  for (const auto& [pair, figure] : round.pairs) {
    if (!figure.has_value() || !next.has_rates()) continue;
    overall_rates_.push_back(next.rates().overall() * figure.value() / next.value());
    summed_rates_.push_back(next.rates().summed() * figure.value() / next.value());
  }
  for (const auto& [name, count] : next.evidence()) {
    if (name.starts_with("rdma_")) (*rounds_.mutable_evidence())[name] += count;
  }
  for (const auto& [name, how] : next.method()) {
    std::string& all = (*rounds_.mutable_method())[name];
    if (all.find(how) == std::string::npos) all += (all.empty() ? "" : " | ") + how;
  }
  for (const pb::Finding& finding : next.findings()) {
    if (!has_finding(rounds_, finding.code())) *rounds_.add_findings() = finding;
  }
}

pb::Measurement MeshTotal::finish(const Group& phase, const PairFigures& pairs) const {
  GroupRecord merged;
  for (const auto& [host, total] : hosts_) {
    pb::Lane& lane = *merged.hosts.emplace_back(HostRecord{host, total.name}).record.add_lanes();
    *lane.mutable_latency() = total.latency.to_proto();
    lane.set_latency_scale(1);
  }
  pb::Measurement measurement = measure(phase, merged);
  measurement.clear_evidence();
  measurement.MergeFrom(rounds_);
  for (int position = 0; const auto& [host, total] : hosts_) {
    measurement.mutable_hosts(position++)
        ->mutable_evidence()
        ->insert(total.counters.begin(), total.counters.end());
  }

  std::vector<double> values;
  std::vector<double> ops_rates;
  std::map<size_t, std::vector<double>> values_by_host;
  for (const auto& [pair, figure] : pairs) {
    if (!figure.has_value()) continue;
    values.push_back(figure.value());
    ops_rates.push_back(evidence_in(figure.evidence(), "ops_per_s"));
    values_by_host[pair.from].push_back(figure.value());
    values_by_host[pair.to].push_back(figure.value());
  }
  if (values.empty()) return measurement;
  measurement.set_value(median(values));
  measurement.set_ops_per_s(median(ops_rates));
  if (!limits_.empty())
    *measurement.mutable_limit() =
        std::next(limits_.begin(), (std::ssize(limits_) - 1) / 2)->second;
  // In one round a healthy host may wait for a slow partner, which says nothing of that host.
  if (limits_.size() > 1) measurement.mutable_limit()->clear_others();
  for (size_t position = 0; position < merged.hosts.size(); ++position) {
    const std::vector<double>& own = values_by_host[merged.hosts[position].host];
    if (!own.empty()) measurement.mutable_hosts(static_cast<int>(position))->set_value(median(own));
  }
  if (!overall_rates_.empty()) {
    measurement.set_headline("together");
    measurement.mutable_rates()->set_together(measurement.value());
    measurement.mutable_rates()->set_overall(median(overall_rates_));
    measurement.mutable_rates()->set_summed(median(summed_rates_));
  }
  return measurement;
}

}  // namespace lockstep
