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

FilerTruth FilerTruth::awkward(uint64_t seed) {
  FilerTruth truth = drawn_from(seed);
  std::mt19937_64 random(~seed);
  const auto between = [&](double least, double most) {
    return std::uniform_real_distribution<>(least, most)(random);
  };
  const auto cache = static_cast<double>(truth.cache_bytes);
  if (random() % 3 == 0) truth.link_bytes_per_s = truth.disk_bytes_per_s * between(0.3, 3);
  if (random() % 4 == 0) truth.round_trip = from_seconds(between(0.001, 0.02));
  if (random() % 3 == 0) truth.unwritten_bytes = static_cast<uint64_t>(cache * between(0.1, 0.9));
  if (random() % 6 == 0) truth.burst_bytes = cache * between(0.2, 2);
  if (random() % 6 == 0) truth.neighbour_share = between(0.1, 0.5);
  if (random() % 4 == 0 && truth.clients > 1) truth.slow_client = random() % truth.clients;
  return truth;
}

double FilerTruth::lasting_bytes_per_s() const {
  double links = 0;
  for (size_t client = 0; client < clients; ++client) links += link_of(client);
  return std::min(links, disk_bytes_per_s * (1 - neighbour_share));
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
Nanos Filer::bare_latency(size_t client, uint64_t block, bool from_disk) const {
  const auto bytes = static_cast<double>(block);
  const double disk_rate =
      truth_.disk_bytes_per_s * (disk_moved_bytes_ < truth_.burst_bytes ? 3 : 1);
  const double server_link =
      truth_.server_link_bytes_per_s > 0 ? truth_.server_link_bytes_per_s : HUGE_VAL;
  return truth_.round_trip + from_seconds(bytes / std::min(truth_.link_of(client), server_link)) +
         (from_disk ? truth_.disk_latency + from_seconds(bytes / disk_rate)
                    : from_seconds(bytes / truth_.memory_bytes_per_s));
}

Nanos Filer::touch(size_t client, bool from_disk) {
  const double noise_s =
      (100e-6 * truth_.jitter) + (0.02 * truth_.jitter * to_seconds(truth_.round_trip));
  const bool is_late = random_() % 50 == 0;
  return bare_latency(client, 4 * kKiB, from_disk) +
         from_seconds(std::exponential_distribution<>()(random_) * (is_late ? 2e-3 : noise_s));
}

Filer::Service Filer::serve(const Request& request, Instant now) {
  const uint64_t whole_bytes = request.ops * request.block;
  const auto bytes = static_cast<double>(whole_bytes);
  const bool is_hit = !request.writes && holds(request.cell);
  keep(request.cell, whole_bytes);
  if (request.writes) written_bytes_ += bytes;

  const bool is_deferred = request.writes && truth_.unwritten_bytes > 0;
  const Nanos latency = bare_latency(request.client, request.block, !is_hit && !is_deferred);
  Instant served = take_turn(memory_free_at_, now, bytes / truth_.memory_bytes_per_s);
  if (!is_hit) {
    const double luck = 1 + (truth_.jitter * std::uniform_real_distribution<>(-1, 1)(random_));
    const double rate = truth_.disk_bytes_per_s * (1 - truth_.neighbour_share) *
                        (disk_moved_bytes_ < truth_.burst_bytes ? 3 : 1);
    disk_moved_bytes_ += bytes;
    const Nanos lead =
        from_seconds(is_deferred ? static_cast<double>(truth_.unwritten_bytes) / rate : 0);
    served = std::max(served, take_turn(disk_free_at_, now, luck * bytes / rate) - lead);
  }
  const Instant carried =
      take_turn(link_free_at_[request.client], now, bytes / truth_.link_of(request.client));
  if (const double rate = truth_.server_link_bytes_per_s; rate > 0)
    served = std::max(served, take_turn(server_link_free_at_, now, bytes / rate));
  if (const double rate = truth_.cpu_quota_bytes_per_s; rate > 0)
    served = std::max(served, take_turn(cpu_free_at_[request.client], now, bytes / rate));
  const Instant answered =
      now + from_seconds(to_seconds(latency) * static_cast<double>(request.ops) / request.depth);
  return {std::max({served, carried, answered}), latency, is_hit};
}

}  // namespace lockstep::sim
