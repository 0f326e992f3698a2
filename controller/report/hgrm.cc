#include <fmt/format.h>

#include <numeric>

#include "common/histogram.h"
#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"

namespace lockstep {
namespace {

// HdrHistogram's plotter takes values to be milliseconds.
constexpr double kHgrmUnitNs = 1e6;

std::string hgrm_section(const pb::Measurement& measurement) {
  std::string text = "#[Test    = " + printable(measurement.test());
  for (const auto& [name, value] : exact_params(measurement)) {
    text += printable(" " + name + "=" + value);
  }
  text += fmt::format(", in milliseconds]\n{:>12} {:>14} {:>10} {:>14}\n\n", "Value", "Percentile",
                      "TotalCount", "1/(1-Percentile)");

  const pb::Distribution& histogram = measurement.latency_histogram();
  const int buckets = std::min(histogram.values_ns_size(), histogram.counts_size());
  const double total = std::accumulate(histogram.counts().begin(), histogram.counts().end(), 0.0);
  double seen = 0;
  for (int bucket = 0; bucket < buckets; ++bucket) {
    seen += histogram.counts(bucket);
    text += fmt::format("{:12.9f} {:.12f} {:10.0f}", histogram.values_ns(bucket) / kHgrmUnitNs,
                        seen / total, seen);
    text += seen < total ? fmt::format(" {:14.2f}\n", total / (total - seen)) : "\n";
  }
  const pb::Latency& latency = measurement.latency_ns();
  constexpr size_t kSubBuckets = size_t{1} << Histogram::kSubBucketBits;
  return text + fmt::format(
                    "#[Mean    = {:12.9f}, StdDeviation   = {:12.9f}]\n"
                    "#[Max     = {:12.9f}, Total count    = {:12.0f}]\n"
                    "#[Buckets = {:12}, SubBuckets     = {:12}]\n",
                    latency.mean() / kHgrmUnitNs, latency.stddev() / kHgrmUnitNs,
                    latency.max() / kHgrmUnitNs, total, Histogram::kBuckets / kSubBuckets,
                    kSubBuckets);
}

}  // namespace

std::string render_hgrm(const pb::Result& result) {
  std::vector<std::string> sections;
  for (const pb::Measurement& measurement : result.results()) {
    if (measurement.latency_histogram().counts_size() > 0) {
      sections.push_back(hgrm_section(measurement));
    }
  }
  return sections.empty() ? "#[No test of this run has a latency histogram]\n"
                          : join(sections, "\n");
}

}  // namespace lockstep
