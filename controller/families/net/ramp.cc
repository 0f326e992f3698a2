#include "controller/families/net/ramp.h"

#include <algorithm>

namespace lockstep {
namespace {

// Slow start takes about ten round trips. Below this, that is a hundredth of a usual round.
constexpr Nanos kShortestLongPath = 4ms;
constexpr int kRoundTripsOfSlowStart = 10;
constexpr int kMostRoundTripsOfRamp = 150;

}  // namespace

Ramp::Ramp(const NetTest& test, Nanos round_trip)
    : longest_(test.is_bandwidth() ? test.warmup : 0ns) {
  if (!is_needed(test, round_trip)) return;
  // CUBIC can leave slow start early, and then creeps for some twenty round trips before it climbs.
  rule_.emplace("bw:2%", std::max<Nanos>(3s, 30 * round_trip),
                std::max(test.warmup, kRoundTripsOfSlowStart * round_trip));
  longest_ = std::max(test.warmup, std::clamp<Nanos>(kMostRoundTripsOfRamp * round_trip, 2s, 30s));
}

bool Ramp::is_needed(const NetTest& test, Nanos round_trip) {
  return test.is_bandwidth() && test.protocol == "tcp" && round_trip >= kShortestLongPath;
}

void Ramp::precede(Group& phase) {
  duration_s_ = to_seconds(phase.duration);
  phase.duration += longest_;
  if (!rule_) return;
  phase.stop_rule = [this](const pb::Series& series) {
    const auto verdict = rule_->latest(series);
    if (!settled_at_s_ && verdict && verdict->holds &&
        verdict->stretch.from_s < to_seconds(longest_))
      settled_at_s_ = verdict->stretch.from_s;
    return settled_at_s_ && series.end_s() >= *settled_at_s_ + duration_s_ - 1e-6;
  };
}

std::optional<Stretch> Ramp::measured() const {
  if (longest_ == 0ns) return std::nullopt;
  const double from_s = settled_at_s_.value_or(to_seconds(longest_));
  return Stretch{from_s, from_s + duration_s_};
}

}  // namespace lockstep
