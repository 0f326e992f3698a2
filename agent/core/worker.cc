#include "agent/core/worker.h"

#include "agent/core/run_context.h"

namespace lockstep {

Meter& Worker::add_meter(const std::string& lane, double latency_scale) {
  return meters_.emplace_back(lane, latency_scale, log_capacity_);
}

bool Worker::sleep_until(Instant wake_at) {
  rest();
  std::unique_lock lock(mutex_);
  Instant now = monotonic_now();
  for (; now < wake_at && running(now); now = monotonic_now()) {
    stopped_.wait_until(lock, std::min({wake_at, stop_at_.load(), now + 1h}));
  }
  alive_at_ = now;
  return running(now);
}

void Worker::begin_flush() {
  issuing_ = false;
  show_life();
}

void Worker::show_life() {
  if (cancelled_) throw Cancelled();
  alive_at_ = monotonic_now();
}

void Worker::stop_at(Instant instant) {
  const std::scoped_lock lock(mutex_);
  stop_at_ = std::min(stop_at_.load(), instant);
  stopped_.notify_one();
}

Instant Worker::last_sign_of_life(bool with_meters) const {
  Instant latest = alive_at_;
  if (!with_meters) return latest;
  if (meters_.empty()) return Instant::max();
  for (const Meter& meter : meters_) latest = std::max(latest, meter.marked_at());
  return latest;
}

}  // namespace lockstep
