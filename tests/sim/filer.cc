#include "tests/sim/filer.h"

#include <algorithm>
#include <cmath>

namespace lockstep::sim {
namespace {

// Waits for something that serves one request at a time. Returns when that is done.
Instant take_turn(Instant& free_at, Instant now, double seconds) {
  return free_at = std::max(free_at, now) + from_seconds(seconds);
}

}  // namespace

FilerTruth FilerTruth::drawn_from(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, std::uniform_real_distribution<>()(random));
  };
  const double disk = between(20, 300) * kMiB;
  return {.clients = 1 + (random() % 4),
          .link_bytes_per_s = disk * between(5, 20),
          .round_trip = from_seconds(between(50e-6, 500e-6)),
          .memory_bytes_per_s = disk * between(10, 40),
          .cache_bytes = static_cast<uint64_t>(between(40, 400)) * kMiB,
          .disk_bytes_per_s = disk,
          .disk_latency = from_seconds(between(100e-6, 2e-3)),
          .jitter = between(0.01, 0.2),
          .seed = seed};
}

void Filer::keep(const Cell& cell, uint64_t bytes) {
  const auto [place, is_new] = places_.try_emplace(cell);
  if (is_new) place->second = cached_.emplace(cached_.begin(), cell, 0);
  cached_.splice(cached_.begin(), cached_, place->second);
  uint64_t& held = cached_.front().second;
  cached_bytes_ += std::max(held, bytes) - held;
  held = std::max(held, bytes);
  for (; cached_bytes_ > truth_.cache_bytes; cached_.pop_back()) {
    cached_bytes_ -= cached_.back().second;
    places_.erase(cached_.back().first);
  }
}
Nanos Filer::bare_latency(uint64_t block, bool from_disk) const {
  const auto bytes = static_cast<double>(block);
  return truth_.round_trip + from_seconds(bytes / truth_.link_bytes_per_s) +
         (from_disk ? truth_.disk_latency + from_seconds(bytes / truth_.disk_bytes_per_s)
                    : from_seconds(bytes / truth_.memory_bytes_per_s));
}

Filer::Service Filer::serve(const Request& request, Instant now) {
  const uint64_t whole_bytes = request.ops * request.block;
  const auto bytes = static_cast<double>(whole_bytes);
  const bool is_held = holds(request.cell);
  keep(request.cell, whole_bytes);

  const bool needs_disk = request.writes || !is_held;
  const double luck = 1 + (truth_.jitter * std::uniform_real_distribution<>(-1, 1)(random_));
  const Nanos latency = bare_latency(request.block, needs_disk);
  const Instant served = needs_disk
                             ? take_turn(disk_free_at_, now, luck * bytes / truth_.disk_bytes_per_s)
                             : take_turn(memory_free_at_, now, bytes / truth_.memory_bytes_per_s);
  const Instant carried =
      take_turn(link_free_at_[request.client], now, bytes / truth_.link_bytes_per_s);
  const Instant answered =
      now + from_seconds(to_seconds(latency) * static_cast<double>(request.ops) / request.depth);
  return {std::max({served, carried, answered}), latency};
}

}  // namespace lockstep::sim
