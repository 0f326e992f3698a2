#include "controller/model/run_status.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"
#include "controller/report/series_formats.h"

namespace lockstep {
namespace {

using Labels = Exposition::Labels;

Labels with_label(Labels labels, const std::string& name, const std::string& value) {
  labels.emplace_back(name, value);
  return labels;
}

void add_figure_gauges(Exposition& gauges, const pb::Measurement& measurement,
                       const Labels& labels) {
  static const std::map<std::string, std::string> kNames = {
      {"B/s", "bytes_per_second"},   {"op/s", "operations_per_second"},
      {"FLOP/s", "flop_per_second"}, {"ns", "time_seconds"},
      {"B", "size_bytes"},           {"violations", "violations"}};
  const auto known = kNames.find(measurement.unit());
  const std::string name = known == kNames.end() ? "value" : known->second;
  const double divisor = measurement.unit() == "ns" ? 1e9 : 1;
  if (measurement.has_value()) {
    gauges.add(name, "A test's figure, all hosts together.", labels, measurement.value() / divisor);
  }
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (!host.has_value()) continue;
    gauges.add("host_" + name, "One host's figure.", with_label(labels, "host", host.name()),
               host.value() / divisor);
  }
  for (const pb::PairFigure& pair : measurement.pairs()) {
    if (!pair.has_value()) continue;
    gauges.add("pair_" + name, "The figure from one host to another.",
               with_label(with_label(labels, "from", pair.from()), "to", pair.to()),
               pair.value() / divisor);
  }
}

void add_evidence_gauges(Exposition& gauges, const pb::Measurement& measurement,
                         const Labels& labels) {
  if (measurement.has_latency_ns()) {
    for (const auto& [statistic, ns] : latency_figures(measurement.latency_ns())) {
      gauges.add("latency_seconds", "The latency of one operation.",
                 with_label(labels, "statistic", statistic), ns / 1e9);
    }
  }
  gauges.add("findings", "How many reasons there are to doubt a figure.", labels,
             measurement.findings_size());
  for (const std::string& code : finding_codes(measurement)) {
    gauges.add("finding", "1 for each reason to doubt a figure.", with_label(labels, "code", code),
               1);
  }
}

}  // namespace

void LiveGauges::take(const SeriesRow& row) {
  if (std::exchange(phase_, row.phase) != row.phase) by_labels_.clear();
  Labels labels = {{"test", row.group.test}};
  if (const std::string name = row.group.params.text("name"); !name.empty())
    labels.emplace_back("name", name);
  if (!row.interval.lane.empty()) labels.emplace_back("case", row.interval.lane);
  by_labels_[labels] = row.interval.figures;
  time_s_ = to_seconds(row.time.time_since_epoch());
}

bool LiveGauges::take(const Activity& activity) {
  paths_by_host_.clear();
  for (const Activity::Host& host : activity.hosts) {
    if (host.paths) paths_by_host_[host.name] = *host.paths;
    // No interval ends while a host is silent, and the last must not pass for the present.
    if (host.silent > 0ns) by_labels_.clear();
  }
  return !paths_by_host_.empty() ||
         std::ranges::any_of(activity.hosts, [](const auto& host) { return host.silent > 0ns; });
}

std::string LiveGauges::text() const {
  Exposition gauges;
  gauges.add("run_in_progress", "1 while the run goes on.", {}, 1);
  if (time_s_ > 0)
    gauges.add("interval_end_timestamp_seconds", "When the latest interval ended.", {}, time_s_);
  for (const auto& [host, paths] : paths_by_host_) {
    gauges.add("watch_loss_share",
               "The share of the latest probes to and from a host that were lost.",
               {{"host", host}}, paths.loss_share);
    if (paths.round_trip_ns)
      gauges.add("watch_round_trip_seconds", "The latest round trip of a host's median pair.",
                 {{"host", host}}, *paths.round_trip_ns / 1e9);
  }
  for (const auto& [labels, figures] : by_labels_) {
    gauges.add("interval_bytes_per_second", "The rate in the latest interval.", labels,
               figures.bytes_per_s);
    gauges.add("interval_operations_per_second", "The rate in the latest interval.", labels,
               figures.ops_per_s);
    if (figures.max_ns == 0) continue;
    for (const auto& [statistic, ns] :
         {std::pair("p50", figures.p50_ns), {"p99", figures.p99_ns}, {"max", figures.max_ns}}) {
      gauges.add("interval_latency_seconds", "The latency in the latest interval.",
                 with_label(labels, "statistic", statistic), ns / 1e9);
    }
  }
  return gauges.text();
}

std::string render_prometheus(const pb::Result& result) {
  Exposition gauges;
  gauges.add("run_ok", "1 if the run finished without error.", {},
             has_status(result, RunStatus::kOk) ? 1 : 0);
  gauges.add("run_duration_seconds", "How long the run took.", {}, result.elapsed_s());
  for (const pb::Verdict& verdict : result.checks()) {
    gauges.add("check_passed", "1 if a check of the plan passed.", {{"check", verdict.check()}},
               verdict.passed() ? 1 : 0);
  }
  return gauges.text() + render_figure_gauges(result);
}

std::string render_figure_gauges(const pb::Result& result) {
  Exposition gauges;
  std::map<Labels, int> occurrences;
  for (const pb::Measurement& measurement : result.results()) {
    Labels labels = {{"test", measurement.test()}};
    for (const auto& [name, text] : exact_params(measurement)) {
      labels.emplace_back(name, text);
    }
    // A plan may measure the same thing twice, and a series may appear only once.
    if (const int seen = ++occurrences[labels]; seen > 1) {
      labels.emplace_back("occurrence", std::to_string(seen));
    }
    add_figure_gauges(gauges, measurement, labels);
    add_evidence_gauges(gauges, measurement, labels);
  }
  return gauges.text();
}

}  // namespace lockstep
