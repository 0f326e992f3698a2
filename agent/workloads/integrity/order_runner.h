#pragma once

#include <atomic>
#include <optional>

#include "agent/workloads/integrity/operations.h"
#include "common/clock.h"

namespace lockstep {

// A worker's time, which a simulation can replace.
struct OrderClock {
  std::function<Instant()> now;
  std::function<void(Nanos)> sleep;
  // After each operation that was done, with the time that it took.
  std::function<void(Nanos)> on_done;
};

// Carries out one worker's orders, through any error that a failover can cause.
class OrderRunner {
 public:
  // `served_at` is when the target last answered any worker of this host.
  OrderRunner(const pb::IntegrityJob& job, SharedDirectory directory, OrderClock clock,
              std::atomic<Instant>& served_at)
      : operations_(job, std::move(directory)), clock_(std::move(clock)), served_at_(served_at) {}

  // It does at least one of the order's operations, and returns within moments of that.
  pb::OrderReport carry_out(const pb::Order& order);

 private:
  // False if the order must end here.
  bool do_next(const pb::Order& order, pb::OrderReport& report);

  Operations operations_;
  OrderClock clock_;
  std::atomic<Instant>& served_at_;
  std::optional<Instant> failing_since_;
};

}  // namespace lockstep
