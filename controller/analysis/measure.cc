#include "controller/analysis/measure.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "controller/analysis/concurrent_groups.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/trace.h"

namespace lockstep {
namespace {

using Counting = Trace::Counting;
using Traces = std::vector<Trace>;

// In seconds from the first start.
struct Edges {
  double last_start = 0;
  double wall = std::numeric_limits<double>::infinity();
  double last_end = 1e-9;
};

struct Window {
  double from = 0;
  double to = 0;
  double seconds() const { return to - from; }
};

Edges edges_of(const Traces& traces) {
  Edges edges;
  for (const Trace& trace : traces) {
    edges.last_start = std::max(edges.last_start, trace.start_s());
    edges.wall = std::min(edges.wall, trace.end_s());
    edges.last_end = std::max(edges.last_end, trace.end_s());
  }
  return edges;
}

double rate_in(const Traces& traces, Window window, Counting counting) {
  double work = 0;
  for (const Trace& trace : traces) work += trace.between(window.from, window.to, counting);
  return work / window.seconds();
}

// Each edge of the window, and each worker's place against it, is known to the clock error; and
// between two entries of a log the count can be anywhere.
std::optional<double> error_of_rate(const Traces& traces, Window window, Counting counting,
                                    double clock_error_s, bool counts_everything) {
  const double slack = 2 * clock_error_s;
  if (window.seconds() <= slack) return std::nullopt;
  double least = 0;
  double most = 0;
  for (const Trace& trace : traces) {
    const auto at = [&](double instant) { return trace.at(instant, counting); };
    least += counts_everything ? trace.total(counting)
                               : at(window.to - slack).least - at(window.from + slack).most;
    most += at(window.to + slack).most - at(window.from - slack).least;
  }
  const double rate = rate_in(traces, window, counting);
  return std::max((most / (window.seconds() - slack)) - rate,
                  rate - (std::max(least, 0.0) / (window.seconds() + slack)));
}

void add_timeline(pb::Measurement& measurement, const Traces& traces, Edges edges,
                  Counting counting) {
  // Fewer steps for a short phase or a large fleet, whose results would otherwise be mostly this.
  const int most_steps = measurement.hosts_size() > 64 ? 30 : 100;
  const int steps = static_cast<int>(std::min<double>(edges.last_end / 0.02, most_steps));
  pb::Timeline& timeline = *measurement.mutable_timeline();
  timeline.set_last_start_s(edges.last_start);
  timeline.set_wall_s(edges.wall);
  if (steps < 2) return;
  const double step_s = edges.last_end / steps;
  timeline.set_step_s(step_s);
  const std::vector<double> zeros(steps);
  timeline.mutable_values()->Assign(zeros.begin(), zeros.end());
  for (const Trace& trace : traces) {
    auto& own =
        *measurement.mutable_hosts(static_cast<int>(trace.host_position()))->mutable_timeline();
    if (own.empty()) own.Assign(zeros.begin(), zeros.end());
    for (int step = 0; step < steps; ++step) {
      const double rate =
          std::round(trace.between(step * step_s, (step + 1) * step_s, counting) / step_s);
      own[step] += rate;
      (*timeline.mutable_values())[step] += rate;
    }
  }
}

void add_rates(pb::Measurement& measurement, const Traces& traces, const Reckoning& reckoning) {
  const Counting counting = measurement.unit() == "B/s" ? Counting::kBytes : Counting::kOps;
  const Edges edges = edges_of(traces);
  const Window overall{0, edges.last_end};
  const Window together{edges.last_start, edges.wall};
  const bool overlap = together.seconds() > 0 && rate_in(traces, together, Counting::kOps) > 0;
  const bool use_overall = !reckoning.steady && (reckoning.overall_headline || !overlap);
  Window window = use_overall ? overall : together;
  if (reckoning.steady) window = {reckoning.steady->from_s, reckoning.steady->to_s};
  measurement.set_start_skew_ns(std::round(edges.last_start * 1e9));
  measurement.set_window_s(window.seconds());
  measurement.set_ops_per_s(rate_in(traces, window, Counting::kOps));
  if (measurement.unit() == "ns") return;

  pb::Rates& rates = *measurement.mutable_rates();
  rates.set_overall(rate_in(traces, overall, counting));
  if (overlap) rates.set_together(rate_in(traces, together, counting));
  for (const Trace& trace : traces) {
    rates.set_summed(rates.summed() + (trace.total(counting) / std::max(trace.seconds(), 1e-9)));
    pb::HostFigure& host = *measurement.mutable_hosts(static_cast<int>(trace.host_position()));
    host.set_value(host.value() + rate_in({trace}, window, counting));
  }
  measurement.set_headline(use_overall ? "overall" : "together");
  if (reckoning.steady) measurement.set_headline("steady");
  measurement.set_value(rate_in(traces, window, counting));
  if (const auto error = error_of_rate(traces, window, counting, measurement.clock_error_ns() / 1e9,
                                       use_overall)) {
    measurement.set_value_error(*error);
  }
  add_timeline(measurement, traces, edges, counting);
}

void add_workers(pb::Measurement& measurement, const Traces& traces) {
  std::map<std::pair<size_t, uint32_t>, pb::WorkerFigure*> figures;
  for (const Trace& trace : traces) {
    pb::WorkerFigure*& worker = figures[{trace.host_position(), trace.track().worker()}];
    if (worker == nullptr) {
      worker = measurement.mutable_hosts(static_cast<int>(trace.host_position()))->add_workers();
    }
    worker->set_bytes(worker->bytes() + trace.total(Counting::kBytes));
    worker->set_ops(worker->ops() + trace.total(Counting::kOps));
    worker->set_seconds(trace.seconds());
    worker->set_cpu_seconds(to_seconds(Nanos(trace.track().cpu_ns())));
    measurement.set_bytes(measurement.bytes() + trace.total(Counting::kBytes));
    measurement.set_ops(measurement.ops() + trace.total(Counting::kOps));
  }
  double cpu_s = 0;
  for (const auto& [key, worker] : figures) cpu_s += worker->cpu_seconds();
  (*measurement.mutable_evidence())["worker_cpu_s"] = cpu_s;
}

void add_latency(pb::Measurement& measurement, const GroupRecord& record,
                 const std::optional<std::string>& lane) {
  const bool is_headline = measurement.unit() == "ns";
  Histogram merged;
  double scale = 1;
  for (size_t position = 0; position < record.hosts.size(); ++position) {
    Histogram own;
    for (const pb::Lane& candidate : record.hosts[position].record.lanes()) {
      if (lane && candidate.name() != *lane) continue;
      own.merge(candidate.latency());
      merged.merge(candidate.latency());
      scale = candidate.latency_scale();
    }
    if (own.count() == 0) continue;
    pb::HostFigure& host = *measurement.mutable_hosts(static_cast<int>(position));
    *host.mutable_latency_ns() = summarise_latency(own, scale);
    if (is_headline) host.set_value(host.latency_ns().p50());
  }
  if (merged.count() == 0) return;
  *measurement.mutable_latency_ns() = summarise_latency(merged, scale);
  if (is_headline) measurement.set_value(measurement.latency_ns().p50());
  copy_buckets(merged.to_proto(), *measurement.mutable_latency_histogram(), scale);
}

void add_evidence(pb::Measurement& measurement, const GroupRecord& record) {
  // Agents on one machine see the same device. The last of them to stop has seen everything.
  std::map<std::tuple<std::string, std::string, std::string>, double> shared;
  auto& totals = *measurement.mutable_evidence();
  for (size_t position = 0; position < record.hosts.size(); ++position) {
    const HostRecord& host = record.hosts[position];
    auto& own = *measurement.mutable_hosts(static_cast<int>(position))->mutable_evidence();
    for (const pb::Counter& counter : host.record.counters()) {
      if (!std::isfinite(counter.value())) continue;
      own[counter.name()] += counter.value();
      double counted = 0;
      if (!counter.scope().empty()) {
        double& seen = shared[{host.machine_id, counter.scope(), counter.name()}];
        counted = std::min(seen, counter.value());
        seen = std::max(seen, counter.value());
      }
      totals[counter.name()] += counter.value() - counted;
    }
  }
}

void add_method(pb::Measurement& measurement, const GroupRecord& record) {
  std::map<std::string, std::vector<std::string>> ways;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const HostRecord& host : record.hosts) {
    for (const auto& [name, how] : host.record.method()) {
      if (seen.emplace(name, how).second) ways[name].push_back(printable(how));
    }
  }
  for (const auto& [name, all] : ways) (*measurement.mutable_method())[name] = join(all, " | ");
  for (int place = 0; const HostRecord& host : record.hosts) {
    pb::HostFigure& figure = *measurement.mutable_hosts(place++);
    for (const auto& [name, how] : host.record.method()) {
      if (ways[name].size() > 1) (*figure.mutable_method())[name] = printable(how);
    }
  }
}

}  // namespace

pb::Measurement blank_measurement(const Group& phase) {
  pb::Measurement measurement;
  measurement.set_test(phase.test);
  measurement.set_unit(unit_symbol(phase.unit));
  measurement.mutable_params()->insert(phase.params.values().begin(), phase.params.values().end());
  return measurement;
}

pb::Latency summarise_latency(const Histogram& histogram, double scale) {
  pb::Latency latency;
  latency.set_min(static_cast<double>(histogram.min()) * scale);
  latency.set_mean(histogram.mean() * scale);
  latency.set_stddev(histogram.stddev() * scale);
  latency.set_p50(histogram.percentile(0.5) * scale);
  latency.set_p90(histogram.percentile(0.9) * scale);
  latency.set_p99(histogram.percentile(0.99) * scale);
  latency.set_p999(histogram.percentile(0.999) * scale);
  latency.set_p9999(histogram.percentile(0.9999) * scale);
  latency.set_max(static_cast<double>(histogram.max()) * scale);
  return latency;
}

void copy_buckets(const pb::Histogram& from, pb::Distribution& to, double scale) {
  for (int i = 0; i < std::min(from.buckets_size(), from.counts_size()); ++i) {
    to.add_values_ns(
        scale * Histogram::middle_of(std::min<size_t>(from.buckets(i), Histogram::kBuckets - 1)));
    to.add_counts(static_cast<double>(from.counts(i)));
  }
}

pb::Measurement measure(const Group& phase, const GroupRecord& record, const Reckoning& reckoning) {
  pb::Measurement measurement = blank_measurement(phase);
  Nanos clock_error{0};
  for (const HostRecord& host : record.hosts) {
    measurement.add_hosts()->set_name(host.name);
    clock_error = std::max(clock_error, host.clock.error());
  }
  measurement.set_clock_error_ns(static_cast<double>(clock_error.count()));
  const Traces traces = traces_of(record, reckoning.lane);
  add_workers(measurement, traces);
  if (!traces.empty()) add_rates(measurement, traces, reckoning);
  add_latency(measurement, record, reckoning.lane);
  add_evidence(measurement, record);
  add_method(measurement, record);
  find_late_start(measurement, traces);
  find_stalled(measurement, record);
  if (!traces.empty()) {
    const Edges edges = edges_of(traces);
    judge_overlap(measurement, phase, record,
                  measurement.headline() == "overall" ? edges.last_end : edges.wall);
  }
  if (const auto series = record.series.find(reckoning.lane); series != record.series.end()) {
    *measurement.mutable_series() = series->second;
  }

  for (const std::string& name : record.lost_hosts) measurement.add_lost_hosts(name);
  if (!record.lost_hosts.empty()) {
    // The survivors' sum is not the total.
    measurement.clear_value();
    measurement.clear_value_error();
    measurement.clear_rates();
    measurement.clear_ops_per_s();
  } else if (measurement.params().contains("clients")) {
    // Under --keep-going, later phases are of the survivors and must say so.
    const auto clients = std::ranges::count_if(
        measurement.hosts(), [](const pb::HostFigure& host) { return !host.workers().empty(); });
    (*measurement.mutable_params())["clients"].set_number_value(static_cast<double>(clients));
  }
  name_limit(measurement, record);
  return measurement;
}

}  // namespace lockstep
