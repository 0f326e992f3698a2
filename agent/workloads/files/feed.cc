#include "agent/workloads/files/feed.h"

#include <algorithm>

namespace lockstep {

Feed::Feed(const pb::TreeJob::Training& training)
    : per_step_(training.samples_per_step()),
      step_(training.step_ns()),
      begins_(training.steps_ahead()) {}

std::optional<Instant> Feed::reserve(uint64_t samples, Instant now) {
  const std::scoped_lock lock(mutex_);
  if (const uint64_t wanted_by = reserved_ / per_step_; wanted_by >= begins_.size()) {
    // Its place in the queue is free once this step has begun.
    const uint64_t holder = wanted_by - begins_.size();
    if (holder >= ready_) return now + std::clamp<Nanos>(step_ / 4, 100us, 10ms);
    if (const Instant free_at = begins_[holder % begins_.size()]; free_at > now) return free_at;
  }
  reserved_ += samples;
  return std::nullopt;
}

void Feed::deliver(uint64_t samples, Instant now) {
  const std::scoped_lock lock(mutex_);
  for (delivered_ += samples; delivered_ / per_step_ > ready_; ++ready_) {
    const Instant begins = ready_ == 0 ? first_begins_ = now : std::max(now, busy_until_);
    begins_[ready_ % begins_.size()] = begins;
    busy_until_ = begins + step_;
  }
}

void Feed::account(Instant start, Instant end, pb::TreeDetail& detail) const {
  const std::scoped_lock lock(mutex_);
  if (end <= start) return;
  // Leaving out the wait for the first step must not credit more than the readers' rate supplies.
  const double supplied = static_cast<double>(delivered_) / static_cast<double>(per_step_) *
                          to_seconds(step_) / to_seconds(end - start);
  detail.set_utilisation(supplied);
  if (ready_ == 0 || end <= first_begins_) return;
  // What waits in the queue would run without a pause.
  const Nanos to_come = std::max<Nanos>(busy_until_ - end, 0ns);
  const Nanos busy = (step_ * static_cast<int64_t>(ready_)) - to_come;
  detail.set_steps(ready_ - (to_come / step_));
  detail.set_utilisation(std::min(supplied, to_seconds(busy) / to_seconds(end - first_begins_)));
}

}  // namespace lockstep
