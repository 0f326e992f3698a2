#pragma once

#include <array>
#include <cstdint>

namespace lockstep {

// What strace adds to each call that it stops: some before the call's time, and some within it.
//
// Each is mostly two wake-ups, which take 5 µs on one CPU and 60 µs from an idle one, so the cost
// changes as the program runs. Most calls do next to nothing, and most follow another closely, so
// the recent ones show it. Where the calls are slow, the gaps bound it, and the other way round.
class TracerCost {
 public:
  // The tracer also takes CPUs from threads that are at work, so only that share of what is left of
  // each gap is the program's own.
  explicit TracerCost(double own_share) : own_share_(own_share) {}

  void note_gap(int64_t ns) { gaps_.add(ns); }
  void note_call(int64_t ns) { calls_.add(ns); }

  int64_t between_ns() const;
  int64_t within_ns() const;
  int64_t own_part_of(int64_t rest_ns);
  // All that own_part_of() has given.
  double own_ns() const { return own_ns_; }

 private:
  class Recent {
   public:
    void add(int64_t ns);
    int64_t usual_ns() const { return usual_ns_; }

   private:
    std::array<int64_t, 15> times_{};
    size_t count_ = 0;
    int64_t usual_ns_ = 0;
  };

  double own_share_;
  double own_ns_ = 0;
  Recent gaps_;
  Recent calls_;
};

}  // namespace lockstep
