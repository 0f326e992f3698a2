#include "agent/core/progress_log.h"

namespace lockstep {

void ProgressLog::append(const Entry& entry) {
  if (used_ == entries_.size()) {
    used_ /= 2;
    for (size_t kept = 0; kept < used_; ++kept) entries_[kept] = entries_[(2 * kept) + 1];
    interval_ = (entry.at - entries_[0].at) / used_;
  }
  entries_[used_++] = entry;
  next_at_ = entry.at + interval_;
}

void ProgressLog::fill(pb::Track& track, Instant start, const Entry& totals) const {
  const auto add = [&](const Entry& entry) {
    track.add_log_ns(std::max(entry.at - start, Nanos(0)).count());
    track.add_log_ops(entry.ops);
    track.add_log_bytes(entry.bytes);
  };
  for (size_t i = 0; i < used_ && entries_[i].at < totals.at; ++i) add(entries_[i]);
  add(totals);
}

}  // namespace lockstep
