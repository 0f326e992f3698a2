#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "proto/result.pb.h"

namespace lockstep::fio {

// The latencies of any number of workers, merged by bucket. All are 0 without one.
class Latencies {
 public:
  void add(const pb::WorkerFigure& worker);
  void add(const Latencies& other);

  uint64_t count() const { return static_cast<uint64_t>(count_); }
  double min() const { return count_ > 0 ? min_ : 0; }
  double max() const { return max_; }
  double mean() const { return count_ > 0 ? sum_ / count_ : 0; }
  double stddev() const;
  double percentile(double percent) const;
  // fio's classes of latency within one unit, each by its label, with its percentage of them all.
  std::vector<std::pair<std::string, double>> classes(Nanos unit) const;
  // Counts, by the middle of each bucket.
  const std::map<double, double>& buckets() const { return buckets_; }

 private:
  double count_ = 0;
  double min_ = 1e300;
  double max_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  std::map<double, double> buckets_;
};

}  // namespace lockstep::fio
