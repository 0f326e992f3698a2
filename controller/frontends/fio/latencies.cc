#include "controller/frontends/fio/latencies.h"

#include <algorithm>
#include <cmath>

namespace lockstep::fio {

void Latencies::add(const pb::WorkerFigure& worker) {
  Latencies own;
  const pb::Distribution& histogram = worker.latency_histogram();
  for (int i = 0; i < histogram.counts_size(); ++i) {
    own.buckets_[histogram.values_ns(i)] = histogram.counts(i);
    own.count_ += histogram.counts(i);
  }
  if (own.count_ == 0) return;
  const pb::Latency& latency = worker.latency_ns();
  own.min_ = latency.min();
  own.max_ = latency.max();
  own.sum_ = latency.mean() * own.count_;
  own.squares_ = (std::pow(latency.stddev(), 2) + std::pow(latency.mean(), 2)) * own.count_;
  add(own);
}

void Latencies::add(const Latencies& other) {
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  sum_ += other.sum_;
  squares_ += other.squares_;
  for (const auto& [middle, count] : other.buckets_) buckets_[middle] += count;
}

double Latencies::stddev() const {
  return count_ > 1 ? std::sqrt(std::max((squares_ / count_) - (mean() * mean()), 0.0)) : 0;
}

double Latencies::percentile(double percent) const {
  double passed = 0;
  for (const auto& [middle, count] : buckets_) {
    passed += count;
    if (passed * 100 >= percent * count_) return std::clamp(middle, min_, max_);
  }
  return max_;
}

std::vector<std::pair<std::string, double>> Latencies::classes(Nanos unit) const {
  std::vector<double> edges = {2, 4, 10, 20, 50, 100, 250, 500, 750, 1000};
  if (unit == 1ms) edges.insert(edges.end(), {2000, INFINITY});
  const auto unit_ns = static_cast<double>(unit.count());
  std::vector<std::pair<std::string, double>> shares;
  auto bucket = buckets_.lower_bound(unit == 1ns ? 0 : unit_ns);
  for (const double edge : edges) {
    double within = 0;
    for (; bucket != buckets_.end() && bucket->first < edge * unit_ns; ++bucket) {
      within += bucket->second;
    }
    shares.emplace_back(std::isinf(edge) ? ">=2000" : std::to_string(std::lround(edge)),
                        100 * within / std::max(count_, 1.0));
  }
  return shares;
}

}  // namespace lockstep::fio
