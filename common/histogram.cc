#include "common/histogram.h"

#include <cmath>
#include <numeric>

namespace lockstep {

void Histogram::merge(const pb::Histogram& other) {
  const int buckets = std::min(other.buckets_size(), other.counts_size());
  if (buckets == 0) return;
  for (int i = 0; i < buckets; ++i) {
    counts_[std::min<size_t>(other.buckets(i), kBuckets - 1)] += other.counts(i);
  }
  sum_ += (__uint128_t{other.sum_wraps()} << 64) + other.sum();
  min_ = std::min(min_, other.min());
  max_ = std::max(max_, other.max());
}

pb::Histogram Histogram::to_proto() const {
  pb::Histogram proto;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    if (counts_[bucket] == 0) continue;
    proto.add_buckets(bucket);
    proto.add_counts(counts_[bucket]);
  }
  proto.set_min(min_);
  proto.set_max(max_);
  proto.set_sum(static_cast<uint64_t>(sum_));
  proto.set_sum_wraps(static_cast<uint64_t>(sum_ >> 64));
  return proto;
}

uint64_t Histogram::count() const { return std::reduce(counts_.begin(), counts_.end()); }

double Histogram::mean() const { return static_cast<double>(sum_) / static_cast<double>(count()); }

double Histogram::stddev() const {
  const double centre = mean();
  double squares = 0;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    if (counts_[bucket] == 0) continue;
    squares += static_cast<double>(counts_[bucket]) * std::pow(middle_of(bucket) - centre, 2);
  }
  return min_ == max_ ? 0 : std::sqrt(squares / static_cast<double>(count()));
}

double Histogram::percentile(double share) const { return percentile_of(to_proto(), share); }

double percentile_of(const pb::Histogram& histogram, double share) {
  const uint64_t count = std::reduce(histogram.counts().begin(), histogram.counts().end());
  const double rank = std::max(1.0, std::ceil(share * static_cast<double>(count)));
  const auto max = static_cast<double>(histogram.max());
  uint64_t seen = 0;
  for (int i = 0; i < std::min(histogram.buckets_size(), histogram.counts_size()); ++i) {
    seen += histogram.counts(i);
    if (static_cast<double>(seen) < rank || histogram.buckets(i) >= Histogram::kBuckets - 1)
      continue;
    const double middle = Histogram::middle_of(histogram.buckets(i));
    return std::min(std::max(middle, static_cast<double>(histogram.min())), max);
  }
  return max;
}

double Histogram::middle_of(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kSubBucketBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kSubBucketBits)) << shift;
  return static_cast<double>(lowest) + (static_cast<double>((uint64_t{1} << shift) - 1) / 2);
}

}  // namespace lockstep
