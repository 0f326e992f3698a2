#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "proto/record.pb.h"

namespace lockstep {

// Counts values in 128 linear buckets for each power of two, so that a bucket is under 0.8% wide
// and any two histograms merge exactly. Values from 2^40 (18 minutes in ns) share the last bucket.
class Histogram {
 public:
  static constexpr unsigned kSubBucketBits = 7;
  static constexpr unsigned kValueBits = 40;
  static constexpr size_t kBuckets = size_t{kValueBits - kSubBucketBits + 1} << kSubBucketBits;

  void add(uint64_t value) {
    const std::atomic_ref count(counts_[bucket_of(value)]);
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    sum_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }
  void merge(const pb::Histogram& other);
  void merge(const Histogram& other) { merge(other.to_proto()); }
  pb::Histogram to_proto() const;

  uint64_t count() const;
  // Another thread may call this one while values are added.
  uint64_t count_in(size_t bucket) const {
    return __atomic_load_n(&counts_[bucket], __ATOMIC_RELAXED);
  }
  // These need at least one value.
  uint64_t min() const { return min_; }
  uint64_t max() const { return max_; }
  double mean() const;
  double stddev() const;
  // The value that the given share (0 to 1) of the values do not exceed.
  double percentile(double share) const;

  static double middle_of(size_t bucket);

  static size_t bucket_of(uint64_t value) {
    value = std::min(value, (uint64_t{1} << kValueBits) - 1);
    const auto shift = std::bit_width(value | (1U << kSubBucketBits)) - kSubBucketBits - 1;
    return (size_t{shift} << kSubBucketBits) + (value >> shift);
  }

 private:
  std::vector<uint64_t> counts_ = std::vector<uint64_t>(kBuckets);
  // A day of deep queues on many hosts passes 64 bits of nanoseconds.
  __uint128_t sum_ = 0;
  uint64_t min_ = std::numeric_limits<uint64_t>::max();
  uint64_t max_ = 0;
};

// As Histogram::percentile, for one that is not empty, without spreading it out.
double percentile_of(const pb::Histogram& histogram, double share);

}  // namespace lockstep
