#include "controller/analysis/interval_merger.h"

#include <algorithm>
#include "common/interval_work.h"
#include "common/operation_kind.h"

namespace lockstep {

void IntervalMerger::Sum::add(const pb::Interval::Work& work, Nanos length, Nanos step) {
  if (length < step) {
    ending_bytes += static_cast<double>(work.bytes());
    ending_ops += static_cast<double>(work.ops());
  } else {
    bytes_per_s += static_cast<double>(work.bytes()) / to_seconds(length);
    ops_per_s += static_cast<double>(work.ops()) / to_seconds(length);
  }
  if (!work.has_latency()) return;
  latency.merge(work.latency());
  latency_scale = work.latency_scale();
}

IntervalFigures IntervalMerger::Sum::figures(Nanos length) const {
  IntervalFigures merged{.bytes_per_s = bytes_per_s + (ending_bytes / to_seconds(length)),
                         .ops_per_s = ops_per_s + (ending_ops / to_seconds(length))};
  if (latency.count() == 0) return merged;
  merged.p50_ns = latency.percentile(0.5) * latency_scale;
  merged.p99_ns = latency.percentile(0.99) * latency_scale;
  merged.max_ns = static_cast<double>(latency.max()) * latency_scale;
  return merged;
}

IntervalMerger::IntervalMerger(const Group& group, Nanos step, OnRow on_row, bool with_host_rows)
    : step_(step),
      sums_lanes_(group.sums_lanes),
      counts_bytes_(group.unit == Unit::kBytesPerSecond),
      on_row_(std::move(on_row)),
      with_host_rows_(with_host_rows),
      total_(step, counts_bytes_) {
  for (const Assignment& job : group.jobs) next_of_host_[job.host] = 0;
  if (!next_of_host_.empty()) senders_of_[0] = next_of_host_.size();
}

void IntervalMerger::add(size_t host, const pb::Interval& interval) {
  const auto next = next_of_host_.find(host);
  if (next == next_of_host_.end() || next->second != interval.index()) return;
  const Nanos length(interval.length_ns());
  if (length > 0ns && with_host_rows_) tell_host_rows(host, interval);
  if (length > 0ns && interval.index() >= closed_) {
    const size_t place = interval.index() - closed_;
    if (open_.size() <= place) open_.resize(place + 1);
    Open& open = open_[place];
    open.length = std::max(open.length, length);
    for (const pb::Interval::Work& work : interval.work()) {
      if (work.lane() == lane_of(OperationKind::kError)) continue;
      open.total.add(work, length, step_);
      if (!sums_lanes_ && (!work.lane().empty() || interval.work_size() > 1)) {
        open.lanes[work.lane()].add(work, length, step_);
      }
    }
  }
  if (interval.last()) {
    stop_waiting_for(host);
  } else {
    if (--senders_of_[next->second] == 0) senders_of_.erase(next->second);
    ++senders_of_[++next->second];
  }
  close_what_is_whole();
}

void IntervalMerger::lose(size_t host) {
  const auto next = next_of_host_.find(host);
  if (next == next_of_host_.end()) return;
  lost_from_ = std::min(lost_from_.value_or(next->second), next->second);
  stop_waiting_for(host);
  close_what_is_whole();
}

void IntervalMerger::stop_waiting_for(size_t host) {
  const uint64_t next = next_of_host_.extract(host).mapped();
  if (--senders_of_[next] == 0) senders_of_.erase(next);
}

void IntervalMerger::tell_host_rows(size_t host, const pb::Interval& interval) const {
  const Nanos length(interval.length_ns());
  const auto tell = [&](const pb::Interval::Work& work) {
    on_row_({.host = host,
             .lane = printable(work.lane()),
             .ends_after = (step_ * interval.index()) + length,
             .length = length,
             .figures = figures_of_work(work, length)});
  };
  pb::Interval::Work sum;
  for (const pb::Interval::Work& work : interval.work()) {
    if (work.lane() == lane_of(OperationKind::kError)) continue;
    sums_lanes_ ? add_interval_work(sum, work) : tell(work);
  }
  if (sums_lanes_) tell(sum);
}

void IntervalMerger::close_what_is_whole() {
  while (!open_.empty() && (senders_of_.empty() || senders_of_.begin()->first > closed_ ||
                            open_.size() > kMostOpen)) {
    close_next();
  }
}

void IntervalMerger::close_next() {
  const Open& open = open_.front();
  const bool lacking = (lost_from_ && *lost_from_ <= closed_) ||
                       (!senders_of_.empty() && senders_of_.begin()->first <= closed_);
  if (lacking && !first_lacking_) first_lacking_ = closed_;
  // A host's last interval may run a little over, while the others go on.
  const bool is_last = senders_of_.empty() && open_.size() == 1;
  const Nanos length = is_last ? open.length : step_;
  const auto keep = [&](const Sum& sum, BoundedSeries& kept) {
    const IntervalFigures figures = sum.figures(std::min(length, step_));
    kept.add(figures, length);
    return IntervalRow{.ends_after = (step_ * closed_) + length,
                       .length = length,
                       .figures = figures,
                       .of_survivors = lacking};
  };
  std::vector<IntervalRow> rows = {keep(open.total, total_)};
  for (const auto& [lane, sum] : open.lanes) lanes_.try_emplace(lane, step_, counts_bytes_);
  if (!lanes_.empty()) rows.clear();
  for (auto& [lane, kept] : lanes_) {
    const auto sum = open.lanes.find(lane);
    rows.push_back(sum == open.lanes.end() ? keep(Sum(), kept) : keep(sum->second, kept));
    rows.back().lane = printable(lane);
  }
  open_.pop_front();
  ++closed_;
  for (const IntervalRow& row : rows) on_row_(row);
}

pb::Series IntervalMerger::series_of(const BoundedSeries& kept) const {
  pb::Series series = kept.to_proto();
  if (first_lacking_) series.set_survivors_from_s(to_seconds(step_ * *first_lacking_));
  return series;
}

std::map<std::optional<std::string>, pb::Series> IntervalMerger::all_series() const {
  std::map<std::optional<std::string>, pb::Series> all;
  if (closed_ < 2) return all;
  all[std::nullopt] = series();
  if (lanes_.empty()) all[""] = series();
  for (const auto& [lane, kept] : lanes_) all[lane] = series_of(kept);
  return all;
}

IntervalFigures figures_of_work(const pb::Interval::Work& work, Nanos length) {
  IntervalFigures figures{.bytes_per_s = static_cast<double>(work.bytes()) / to_seconds(length),
                          .ops_per_s = static_cast<double>(work.ops()) / to_seconds(length)};
  if (work.latency().buckets().empty()) return figures;
  figures.p50_ns = percentile_of(work.latency(), 0.5) * work.latency_scale();
  figures.p99_ns = percentile_of(work.latency(), 0.99) * work.latency_scale();
  figures.max_ns = static_cast<double>(work.latency().max()) * work.latency_scale();
  return figures;
}

}  // namespace lockstep
