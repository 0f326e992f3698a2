#include "agent/workloads/disk/latency_log.h"

#include <algorithm>
#include <utility>

namespace lockstep {

LatencyLog::LatencyLog(Nanos step, size_t room) : step_(step), step_end_(step) {
  entries_.reserve(room);
}

void LatencyLog::close_step(Nanos at) {
  const size_t used = counts_.size() - std::ranges::count(counts_, 0);
  if (entries_.size() + used > entries_.capacity()) {
    step_end_ = Nanos::max();
    return;
  }
  for (uint32_t bucket = 0; bucket < counts_.size(); ++bucket) {
    if (counts_[bucket] > 0)
      entries_.push_back({step_end_, std::exchange(counts_[bucket], 0), bucket});
  }
  step_end_ = step_ * ((at / step_) + 1);
}

void LatencyLog::fill(Nanos end, pb::WorkerAccount::Log& log) const {
  const auto put = [&](const Entry& entry) {
    const auto end_ns = static_cast<uint64_t>(entry.end.count());
    if (log.end_ns().empty() || *log.end_ns().rbegin() < end_ns) {
      log.add_end_ns(end_ns);
      log.add_histograms();
    }
    pb::Histogram& histogram = *log.mutable_histograms()->rbegin();
    histogram.add_buckets(entry.bucket);
    histogram.add_counts(entry.count);
  };
  std::ranges::for_each(entries_, put);
  for (uint32_t bucket = 0; bucket < counts_.size(); ++bucket) {
    if (counts_[bucket] > 0) put({std::min(end, step_end_), counts_[bucket], bucket});
  }
}

}  // namespace lockstep
