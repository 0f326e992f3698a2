#include "controller/analysis/series.h"

#include <algorithm>
#include <cmath>

namespace lockstep {

void BoundedSeries::Point::absorb(const Point& next) {
  seconds += next.seconds;
  bytes += next.bytes;
  ops += next.ops;
  least_rate = std::min(least_rate, next.least_rate);
  most_rate = std::max(most_rate, next.most_rate);
  p50_by_ops += next.p50_by_ops;
  p99_ns = std::max(p99_ns, next.p99_ns);
  max_ns = std::max(max_ns, next.max_ns);
}

void BoundedSeries::add(const IntervalFigures& figures, Nanos length) {
  const double seconds = to_seconds(length);
  const double rate = counts_bytes_ ? figures.bytes_per_s : figures.ops_per_s;
  const Point point{.seconds = seconds,
                    .bytes = figures.bytes_per_s * seconds,
                    .ops = figures.ops_per_s * seconds,
                    .least_rate = rate,
                    .most_rate = rate,
                    .p50_by_ops = figures.p50_ns * figures.ops_per_s * seconds,
                    .p99_ns = figures.p99_ns,
                    .max_ns = figures.max_ns};
  last_length_ = length;
  if (intervals_++ % intervals_per_point_ != 0) {
    points_.back().absorb(point);
    return;
  }
  if (points_.size() == kMostPoints) {
    for (size_t place = 0; place < kMostPoints / 2; ++place) {
      points_[place] = points_[2 * place];
      points_[place].absorb(points_[(2 * place) + 1]);
    }
    points_.resize(kMostPoints / 2);
    intervals_per_point_ *= 2;
  }
  points_.push_back(point);
}

pb::Series BoundedSeries::to_proto() const {
  pb::Series series;
  series.set_interval_s(to_seconds(interval_));
  series.set_step_s(to_seconds(interval_ * intervals_per_point_));
  if (intervals_ > 0) series.set_end_s(to_seconds((interval_ * (intervals_ - 1)) + last_length_));
  for (const Point& point : points_) {
    series.add_bytes_per_s(rounded_figure(point.bytes / point.seconds));
    series.add_ops_per_s(rounded_figure(point.ops / point.seconds));
    series.add_least_rate(rounded_figure(point.least_rate));
    series.add_most_rate(rounded_figure(point.most_rate));
    series.add_p50_ns(rounded_figure(point.ops > 0 ? point.p50_by_ops / point.ops : 0));
    series.add_p99_ns(rounded_figure(point.p99_ns));
    series.add_max_ns(rounded_figure(point.max_ns));
  }
  return series;
}

double rounded_figure(double value) {
  return value >= 10'000 ? std::round(value) : std::round(value * 1000) / 1000;
}

size_t steps_before_flush(std::span<const double> rates) {
  size_t steps = rates.size();
  while (steps > 0 && rates[steps - 1] == 0) --steps;
  return steps > 0 && steps < rates.size() ? steps - 1 : steps;
}

}  // namespace lockstep
