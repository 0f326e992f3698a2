#include "controller/analysis/worst_interval.h"

#include <algorithm>
#include <cmath>

#include "controller/analysis/series.h"

namespace lockstep {

std::optional<WorstInterval> worst_interval_of(const pb::Measurement& measurement) {
  // An interval is whole if it lacks no more than this share.
  constexpr double kSlack = 0.02;
  const pb::Series& series = measurement.series();
  if (!(series.step_s() > 0)) return std::nullopt;
  const pb::Timeline& timeline = measurement.timeline();
  const double end_s =
      timeline.wall_s() > 0 ? std::min(timeline.wall_s(), series.end_s()) : series.end_s();
  const int first =
      static_cast<int>(std::ceil((timeline.last_start_s() / series.step_s()) - kSlack));
  int end = std::min({series.least_rate_size(), series.most_rate_size(), series.p99_ns_size(),
                      static_cast<int>((end_s / series.step_s()) + kSlack)});
  if (measurement.headline() == "overall" && end > first) {
    const std::span rates(series.most_rate().data() + first, end - first);
    end = first + static_cast<int>(steps_before_flush(rates));
  }
  if (end - first < 2) return std::nullopt;
  WorstInterval worst{.rate = series.least_rate(first), .from_s = first * series.step_s()};
  for (int point = first; point < end; ++point) {
    if (series.least_rate(point) < worst.rate) {
      worst.rate = series.least_rate(point);
      worst.from_s = point * series.step_s();
    }
    worst.latency_ns = std::max(worst.latency_ns, series.p99_ns(point));
  }
  if (worst.rate == 0)
    worst.latency_ns = std::max(worst.latency_ns, measurement.latency_ns().max());
  return worst;
}

}  // namespace lockstep
