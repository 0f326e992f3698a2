#include "common/interval_work.h"

#include <algorithm>

namespace lockstep {

void add_interval_work(pb::Interval::Work& total, const pb::Interval::Work& part) {
  total.set_ops(total.ops() + part.ops());
  total.set_bytes(total.bytes() + part.bytes());
  total.set_latency_scale(part.latency_scale());
  if (!part.has_latency()) return;
  const pb::Histogram& ours = total.latency();
  const pb::Histogram& theirs = part.latency();
  const int their_size = std::min(theirs.buckets_size(), theirs.counts_size());
  pb::Histogram merged;
  merged.mutable_buckets()->Reserve(ours.buckets_size() + their_size);
  merged.mutable_counts()->Reserve(ours.buckets_size() + their_size);
  for (int i = 0, j = 0; i < ours.buckets_size() || j < their_size;) {
    const bool take_ours =
        i < ours.buckets_size() && (j == their_size || ours.buckets(i) <= theirs.buckets(j));
    const bool take_theirs = j < their_size && (!take_ours || ours.buckets(i) == theirs.buckets(j));
    merged.add_buckets(take_ours ? ours.buckets(i) : theirs.buckets(j));
    merged.add_counts((take_ours ? ours.counts(i++) : 0) + (take_theirs ? theirs.counts(j++) : 0));
  }
  merged.set_max(std::max(ours.max(), theirs.max()));
  *total.mutable_latency() = std::move(merged);
}

}  // namespace lockstep
