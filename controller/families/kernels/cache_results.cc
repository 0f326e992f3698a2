#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"
#include "controller/analysis/cache_levels.h"
#include "controller/analysis/measure.h"
#include "controller/families/kernels/kernel_results.h"

namespace lockstep {
namespace {

template <typename Figure>
void put_evidence(Figure& figure, const std::string& name, double value) {
  (*figure.mutable_evidence())[name] = value;
}

// The median host's latency at each working set. Every host measures the same sets.
pb::Curve median_curve(const std::vector<pb::KernelDetail>& details) {
  pb::Curve curve;
  curve.set_x_name("working set");
  curve.set_x_unit("B");
  curve.set_y_name("load latency");
  curve.set_y_unit("ns");
  for (int point = 0; !details.empty() && point < details[0].curve_bytes_size(); ++point) {
    std::vector<double> latencies;
    for (const pb::KernelDetail& detail : details) {
      if (point < detail.curve_ns_size()) latencies.push_back(detail.curve_ns(point));
    }
    if (latencies.empty()) break;
    curve.add_x(details[0].curve_bytes(point));
    curve.add_y(median(latencies));
  }
  return curve;
}

pb::Measurement level_result(const KernelRun& run, const std::vector<CacheHierarchy>& found,
                             size_t level) {
  pb::Measurement result = blank_measurement(run.phase);
  result.set_unit("B");
  (*result.mutable_params())["case"].set_string_value(fmt::format("L{}", level + 1));
  std::vector<double> sizes;
  std::vector<double> latencies;
  std::vector<double> beyond;
  std::vector<double> claims;
  for (size_t i = 0; i < found.size(); ++i) {
    pb::HostFigure& host = *result.add_hosts();
    host.set_name(run.record.hosts[i].name);
    const auto& claimed = run.hosts[run.place_of(run.record.hosts[i])].facts.cache_bytes();
    if (std::cmp_less(level, claimed.size())) {
      host.set_theoretical(claims.emplace_back(claimed[static_cast<int>(level)]));
    }
    if (level >= found[i].levels.size()) continue;
    host.set_value(sizes.emplace_back(found[i].levels[level].bytes));
    put_evidence(host, "load_latency_ns",
                 latencies.emplace_back(found[i].levels[level].latency_ns));
    beyond.push_back(found[i].beyond_ns);
  }
  for (const std::string& name : run.record.lost_hosts) result.add_lost_hosts(name);
  if (!claims.empty()) {
    result.set_theoretical(median(claims));
    put_evidence(result, "hardware_claims_bytes", result.theoretical());
  }
  if (sizes.empty()) {
    result.add_notes("the curve shows no step for this level; raise --size, or stop other work");
    return result;
  }
  if (run.record.lost_hosts.empty()) result.set_value(median(sizes));
  put_evidence(result, "load_latency_ns", median(latencies));
  put_evidence(result, "largest_set_latency_ns", median(beyond));
  return result;
}

}  // namespace

std::vector<pb::Measurement> cache_results(const KernelRun& run) {
  std::vector<pb::KernelDetail> details;
  std::vector<CacheHierarchy> found;
  for (const HostRecord& host : run.record.hosts) {
    const auto& detail = details.emplace_back(unpack<pb::KernelDetail>(host.record.detail()));
    found.push_back(infer_caches(std::span(detail.curve_bytes().data(), detail.curve_bytes_size()),
                                 std::span(detail.curve_ns().data(), detail.curve_ns_size())));
  }
  // The same results in every run, whatever the curve shows, so that repeats and runs compare.
  int levels = 0;
  for (const KernelHost& host : run.hosts) levels = std::max(levels, host.facts.cache_bytes_size());
  if (levels == 0) levels = 3;
  std::vector<pb::Measurement> results;
  for (int level = 0; level < levels; ++level) {
    *results.emplace_back(level_result(run, found, level)).mutable_curve() = median_curve(details);
  }
  return results;
}

}  // namespace lockstep
