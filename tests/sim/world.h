#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "common/clock.h"
#include "common/random.h"

namespace lockstep::sim {

// True time and chance. A seed decides everything that happens, so a failure can be replayed.
class World {
 public:
  explicit World(uint64_t seed) : state_(mix_bits(seed)) {}

  Instant now() const { return now_; }
  // Events for one instant happen in the order in which they were planned.
  void at(Instant when, std::function<void()> event) {
    events_.emplace(std::max(when, now_), std::move(event));
  }
  void after(Nanos delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

  // There must be an event left.
  void step() {
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
  }

  uint64_t below(uint64_t bound) { return mix_bits(++state_) % bound; }
  bool one_in(uint64_t chances) { return below(chances) == 0; }
  Nanos between(Nanos least, Nanos most) {
    return least + Nanos(below((most - least).count() + 1));
  }

 private:
  uint64_t state_;
  Instant now_ = Instant(1000h);
  std::multimap<Instant, std::function<void()>> events_;
};

// One direction of a stream: it keeps order, has a delay of its own, and now and then a long one.
class Wire {
 public:
  Wire(World& world, Nanos longest_delay)
      : world_(world), delay_(world.between(longest_delay / 20, longest_delay / 2)) {}

  void carry(std::function<void()> deliver) {
    const Nanos hiccup = world_.one_in(50) ? world_.between(0ms, 40ms) : 0ns;
    free_at_ = std::max(free_at_, world_.now() + world_.between(delay_, 2 * delay_) + hiccup);
    world_.at(free_at_, std::move(deliver));
  }

 private:
  World& world_;
  Nanos delay_;
  Instant free_at_;
};

// A host's clock: days away from true time, and up to 200 parts in a million fast or slow.
class DriftingClock {
 public:
  explicit DriftingClock(World& world)
      : origin_(world.now()),
        offset_(world.between(-48h, 48h)),
        drift_((static_cast<double>(world.below(401)) - 200) / 1e6) {}

  Instant reading_at(Instant truth) const {
    return truth + offset_ + from_seconds(to_seconds(truth - origin_) * drift_);
  }
  Instant truth_at(Instant reading) const {
    return origin_ + from_seconds(to_seconds(reading - offset_ - origin_) / (1 + drift_));
  }

 private:
  Instant origin_;
  Nanos offset_;
  double drift_;
};

}  // namespace lockstep::sim
