#include "controller/session/phase_streams.h"

#include <algorithm>
#include <utility>

namespace lockstep {

PhaseStreams::PhaseStreams(std::span<const Group> groups, Nanos step, const OnRow& on_row,
                           bool with_host_rows)
    : groups_(groups) {
  for (size_t id = 0; id < groups.size(); ++id) {
    mergers_.emplace_back(
        groups[id], step, [on_row, id](const IntervalRow& row) { on_row(id, row); },
        with_host_rows);
    awaits_rule_.push_back(groups[id].stop_rule != nullptr);
  }
}

void PhaseStreams::add(size_t host, const pb::Interval& interval) {
  const size_t id = interval.group_id();
  if (id >= groups_.size()) return;
  if (groups_[id].on_interval) groups_[id].on_interval(host, interval);
  const uint64_t closed = mergers_[id].closed();
  mergers_[id].add(host, interval);
  if (!awaits_rule_[id] || mergers_[id].closed() == closed) return;
  if (!groups_[id].stop_rule(mergers_[id].series())) return;
  awaits_rule_[id] = false;
  stop_due_ = std::ranges::count(awaits_rule_, true) == 0;
}

void PhaseStreams::lose(size_t host) {
  for (IntervalMerger& merger : mergers_) merger.lose(host);
}

bool PhaseStreams::take_stop() { return std::exchange(stop_due_, false); }

}  // namespace lockstep
