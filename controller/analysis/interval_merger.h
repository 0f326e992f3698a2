#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "common/histogram.h"
#include "controller/analysis/series.h"
#include "controller/model/group.h"

namespace lockstep {

// One interval of one group, for one host or for all.
struct IntervalRow {
  // Absent for the total.
  std::optional<size_t> host;
  // Empty where the group has one kind of operation.
  std::string lane;
  // From the phase's start to the interval's end.
  Nanos ends_after{0};
  Nanos length{0};
  IntervalFigures figures;
  // A total that lacks a host, which was lost or is far behind.
  bool of_survivors = false;
};

IntervalFigures figures_of_work(const pb::Interval::Work& work, Nanos length);

// Merges the intervals that one group's hosts send, bucket by bucket. An interval is closed once
// every host has sent it, so only the few that are under way take room.
class IntervalMerger {
 public:
  using OnRow = std::function<void(const IntervalRow&)>;

  // A host that is this many intervals behind is no longer waited for.
  static constexpr size_t kMostOpen = 1000;

  // `on_row` gets the totals, and each host's own rows too if they are wanted.
  IntervalMerger(const Group& group, Nanos step, OnRow on_row, bool with_host_rows);

  void add(size_t host, const pb::Interval& interval);
  // The host will send no more.
  void lose(size_t host);

  uint64_t closed() const { return closed_; }
  // Of all lanes as one.
  pb::Series series() const { return series_of(total_); }
  // As GroupRecord has them.
  std::map<std::optional<std::string>, pb::Series> all_series() const;

 private:
  struct Sum {
    // Of hosts that worked for the whole interval, and the work of those that ended in it.
    double bytes_per_s = 0;
    double ops_per_s = 0;
    double ending_bytes = 0;
    double ending_ops = 0;
    Histogram latency;
    double latency_scale = 1;

    void add(const pb::Interval::Work& work, Nanos length, Nanos step);
    IntervalFigures figures(Nanos length) const;
  };
  struct Open {
    Nanos length{0};
    Sum total;
    std::map<std::string, Sum> lanes;
  };

  void tell_host_rows(size_t host, const pb::Interval& interval) const;
  void stop_waiting_for(size_t host);
  void close_what_is_whole();
  void close_next();
  pb::Series series_of(const BoundedSeries& kept) const;

  Nanos step_;
  bool sums_lanes_;
  bool counts_bytes_;
  OnRow on_row_;
  bool with_host_rows_;
  // The interval that each host is to send next, and how many hosts are to send each.
  std::map<size_t, uint64_t> next_of_host_;
  std::map<uint64_t, size_t> senders_of_;
  std::deque<Open> open_;
  uint64_t closed_ = 0;
  std::optional<uint64_t> first_lacking_;
  std::optional<uint64_t> lost_from_;
  BoundedSeries total_;
  std::map<std::string, BoundedSeries> lanes_;
};

}  // namespace lockstep
