#include "agent/core/loop_clock.h"

#include <cmath>
#include <fstream>
#include <string>

namespace lockstep {
namespace {

// The kernel chooses the counter only if it runs evenly and agrees between CPUs.
bool kernel_trusts_counter() {
  std::string name;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> name;
  return name == "tsc";
}

}  // namespace

LoopClock::LoopClock() : has_counter_(read_ticks() != 0 && kernel_trusts_counter()) {}

Instant LoopClock::ask_kernel() {
  constexpr uint64_t kUninterruptedTicks = 500;
  constexpr double kTrustedNs = 100'000;
  if (!has_counter_) return monotonic_now();
  const uint64_t before = read_ticks();
  anchor_ = {.at = monotonic_now(), .ticks = read_ticks()};
  trusted_ticks_ = 0;
  // An interrupt between the two would pair a time with the wrong count.
  if (anchor_.ticks - before > kUninterruptedTicks) return anchor_.at;
  if (anchor_.at - rate_since_.at >= 5ms) learn_rate(anchor_);
  if (rate_is_steady_) trusted_ticks_ = static_cast<uint64_t>(kTrustedNs / rate_);
  return anchor_.at;
}

// Two spans in a row must agree, which they don't across a suspension or a migration.
void LoopClock::learn_rate(const Reading& reading) {
  const double rate = static_cast<double>((reading.at - rate_since_.at).count()) /
                      static_cast<double>(reading.ticks - rate_since_.ticks);
  rate_is_steady_ = std::abs(rate - rate_) < rate * 1e-4;
  if (rate_is_steady_) ns_per_tick_ = static_cast<uint64_t>(std::ldexp(rate, kFractionBits));
  rate_ = rate;
  rate_since_ = reading;
}

}  // namespace lockstep
