#include "agent/runner/interval_reporter.h"

#include <algorithm>
#include <map>

#include "common/interval_work.h"

namespace lockstep {

IntervalReporter::IntervalReporter(const std::vector<const Meter*>& meters, Instant start,
                                   Nanos step, Send send)
    : start_(start), step_(step), hold_(std::min<Nanos>(step / 4, 500ms)), send_(std::move(send)) {
  for (const Meter* meter : meters) cursors_.push_back({.meter = meter});
}

Instant IntervalReporter::report(Instant now) {
  while (now >= end_of(next_index_)) close_next();
  if (held_ && now >= end_of(held_->index()) + hold_) send_held();
  return held_ ? end_of(held_->index()) + hold_ : end_of(next_index_);
}

void IntervalReporter::finish(Instant ended_at) {
  while (ended_at > end_of(next_index_)) close_next();
  if (!held_ || ended_at >= end_of(held_->index()) + hold_) close_next();
  pb::Interval& last = *held_;  // NOLINT(bugprone-unchecked-optional-access): close_next() sets it.
  add_work(last, next_index_);
  last.set_length_ns(std::max(ended_at - (end_of(last.index()) - step_), 0ns).count());
  last.set_last(true);
  send_held();
}

void IntervalReporter::close_next() {
  send_held();
  pb::Interval& interval = held_.emplace();
  interval.set_index(next_index_);
  interval.set_length_ns(step_.count());
  add_work(interval, next_index_++);
}

void IntervalReporter::send_held() {
  if (held_) send_(std::move(*held_));
  held_.reset();
}

void IntervalReporter::add_work(pb::Interval& interval, uint64_t index) {
  std::map<std::string, pb::Interval::Work> lanes;
  for (const pb::Interval::Work& work : interval.work()) lanes[work.lane()] = work;
  for (Cursor& cursor : cursors_)
    add_interval_work(lanes[cursor.meter->lane()], take_work(cursor, index));
  interval.clear_work();
  for (auto& [name, work] : lanes) {
    work.set_lane(name);
    *interval.add_work() = std::move(work);
  }
}

pb::Interval::Work IntervalReporter::take_work(Cursor& cursor, uint64_t index) {
  const std::vector<IntervalMarks::Mark> marks = cursor.meter->marks().since(cursor.marks_seen);
  cursor.unreported.insert(cursor.unreported.end(), marks.begin(), marks.end());
  const IntervalMarks::Mark before = cursor.reported;
  uint64_t ceiling = 0;
  uint64_t longest = 0;
  for (auto& waiting = cursor.unreported; !waiting.empty() && waiting[0].index <= index;
       waiting.pop_front()) {
    cursor.reported = waiting[0];
    ceiling = std::max(ceiling, waiting[0].max);
    if (waiting[0].index == index) longest = std::max(longest, waiting[0].max);
  }
  // The open mark is read afresh each time.
  if (!cursor.unreported.empty()) cursor.unreported.pop_back();

  pb::Interval::Work work;
  work.set_ops(cursor.reported.ops - before.ops);
  work.set_bytes(cursor.reported.bytes - before.bytes);
  work.set_latency_scale(cursor.meter->latency_scale());
  if (work.ops() == 0) return work;
  // The histogram may already hold later operations. One that is longer than any of this interval's
  // is left for its own.
  pb::Histogram& latency = *work.mutable_latency();
  const size_t buckets = Histogram::bucket_of(ceiling) + 1;
  if (cursor.counts.size() < buckets) cursor.counts.resize(buckets);
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    const auto count = static_cast<uint32_t>(cursor.meter->latency().count_in(bucket));
    const uint32_t added = count - std::exchange(cursor.counts[bucket], count);
    if (added == 0) continue;
    latency.add_buckets(bucket);
    latency.add_counts(added);
    longest =
        std::max(longest, std::min(ceiling, static_cast<uint64_t>(Histogram::middle_of(bucket))));
  }
  latency.set_max(longest);
  return work;
}

}  // namespace lockstep
