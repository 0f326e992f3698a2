#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "common/clock.h"
#include "proto/tree.pb.h"

namespace lockstep {

// The queue between a host's readers and its simulated accelerators. A step begins once its samples
// are there and the step before has ended. Steps are only reckoned, so no late wake-up can idle
// them. It reads no clock, and any thread may use it.
class Feed {
 public:
  explicit Feed(const pb::TreeJob::Training& training);

  // Takes room for that many samples, or says when to ask again.
  std::optional<Instant> reserve(uint64_t samples, Instant now);
  void deliver(uint64_t samples, Instant now);

  // Sets the steps and the utilisation.
  void account(Instant start, Instant end, pb::TreeDetail& detail) const;

 private:
  const uint64_t per_step_;
  const Nanos step_;
  mutable std::mutex mutex_;
  uint64_t reserved_ = 0;
  uint64_t delivered_ = 0;
  // The steps whose samples are there, and when each of the latest begins.
  uint64_t ready_ = 0;
  std::vector<Instant> begins_;
  Instant first_begins_;
  Instant busy_until_;
};

}  // namespace lockstep
