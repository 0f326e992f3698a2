#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "common/clock.h"
#include "common/units.h"

namespace lockstep::sim {

// All that is true of a simulated file server and its clients.
struct FilerTruth {
  size_t clients = 2;
  // Of each client.
  double link_bytes_per_s = 1000.0 * kMiB;
  Nanos round_trip = 200us;
  double memory_bytes_per_s = 4000.0 * kMiB;
  uint64_t cache_bytes = 100 * kMiB;
  double disk_bytes_per_s = 100.0 * kMiB;
  Nanos disk_latency = 500us;
  uint64_t free_bytes = 100 * kGiB;
  // Each use of the disk takes up to this share more or less time.
  double jitter = 0.05;
  uint64_t seed = 1;
  // With an async export, it acknowledges writes until this much waits for the disk.
  uint64_t unwritten_bytes = 0;
  // The disk is three times as fast for its first bytes.
  double burst_bytes = 0;
  // Of the disk's time, for another user.
  double neighbour_share = 0;
  // One client, if any, whose link has a tenth of the speed.
  std::optional<size_t> slow_client;

  // Each is 0 for none. The quota is what a client's CPU time lets it move.
  double server_link_bytes_per_s = 0;
  double cpu_quota_bytes_per_s = 0;
  // The hosts' adapters say how fast their links are.
  bool links_are_known = false;
  // The host after the clients is an agent on the server.
  bool is_observed = false;

  double link_of(size_t client) const {
    return link_bytes_per_s / (client == slow_client ? 10 : 1);
  }
  // What the clients can have together, for good.
  double lasting_bytes_per_s() const;

  // One whose cache is at least three times as fast as its disk, as its clients see them.
  static FilerTruth drawn_from(uint64_t seed);
  // The same, and perhaps with a slow link, a long path, or any of the last four.
  static FilerTruth awkward(uint64_t seed);
};

// A server with one disk, which keeps the most recent data in its cache.
class Filer {
 public:
  // The cache holds whole cells, and a request lies within one.
  static constexpr uint64_t kCellBytes = kMiB;
  using Cell = std::pair<uint64_t, uint64_t>;

  struct Request {
    size_t client = 0;
    // A file, and a place in it.
    Cell cell;
    bool writes = false;
    uint64_t ops = 0;
    uint64_t block = 0;
    // How many of the operations are in flight at once.
    double depth = 1;
  };
  struct Service {
    Instant done;
    // Of one operation, if nothing else were waiting.
    Nanos bare_latency;
    bool is_hit = false;
  };

  explicit Filer(const FilerTruth& truth)
      : truth_(truth),
        random_(truth.seed),
        link_free_at_(truth.clients),
        cpu_free_at_(truth.clients) {}

  // Requests must come in the order of time.
  Service serve(const Request& request, Instant now);
  bool holds(const Cell& cell) const { return places_.contains(cell); }
  // The time of one small read on an idle filer, which leaves too little in the cache to count.
  Nanos touch(size_t client, bool from_disk);
  double written_bytes() const { return written_bytes_; }
  double disk_moved_bytes() const { return disk_moved_bytes_; }
  void empty_cache() {
    cached_.clear();
    places_.clear();
    cached_bytes_ = 0;
  }

 private:
  Nanos bare_latency(size_t client, uint64_t block, bool from_disk) const;
  void keep(const Cell& cell, uint64_t bytes);

  FilerTruth truth_;
  std::mt19937_64 random_;
  Instant disk_free_at_;
  Instant memory_free_at_;
  Instant server_link_free_at_;
  std::vector<Instant> link_free_at_;
  std::vector<Instant> cpu_free_at_;
  // With their bytes, from the most recently used.
  std::list<std::pair<Cell, uint64_t>> cached_;
  std::map<Cell, decltype(cached_)::iterator> places_;
  uint64_t cached_bytes_ = 0;
  double disk_moved_bytes_ = 0;
  double written_bytes_ = 0;
};

}  // namespace lockstep::sim
