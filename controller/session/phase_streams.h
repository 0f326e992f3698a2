#pragma once

#include <functional>
#include <span>
#include <vector>
#include "controller/analysis/interval_merger.h"

namespace lockstep {

// The intervals of one phase: each goes to its group's merger, and then to its stop rule.
class PhaseStreams {
 public:
  using OnRow = std::function<void(size_t group, const IntervalRow&)>;

  // The groups must outlive this.
  PhaseStreams(std::span<const Group> groups, Nanos step, const OnRow& on_row, bool with_host_rows);

  void add(size_t host, const pb::Interval& interval);
  void lose(size_t host);
  // True once, when the last of the groups that have a stop rule has met it.
  bool take_stop();

  const IntervalMerger& merger(size_t group) const { return mergers_[group]; }

 private:
  std::span<const Group> groups_;
  std::vector<IntervalMerger> mergers_;
  std::vector<bool> awaits_rule_;
  bool stop_due_ = false;
};

}  // namespace lockstep
