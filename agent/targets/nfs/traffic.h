#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "common/clock.h"

namespace lockstep {

// What a run's connections have had from their servers.
struct NfsTraffic {
  std::atomic<uint64_t> read_bytes = 0;
  std::atomic<uint64_t> written_bytes = 0;
  std::atomic<uint64_t> reads = 0;
  std::atomic<uint64_t> writes = 0;
  std::atomic<uint64_t> commits = 0;
  // Those that a worker made one at a time.
  std::atomic<uint64_t> awaited_calls = 0;
  // Rises whenever anything arrives, except during an outage.
  std::atomic<uint64_t> arrivals = 0;

  std::atomic<uint64_t> reconnects = 0;
  // Answers that said "try again later".
  std::atomic<uint64_t> delays = 0;
  std::atomic<uint64_t> resent_bytes = 0;
  // The time in which any connection went unserved.
  std::atomic<uint64_t> outage_ns = 0;

  void count(bool write, uint64_t bytes) {
    ++(write ? writes : reads);
    (write ? written_bytes : read_bytes) += bytes;
  }

  void count_outage(Instant since) {
    const std::scoped_lock lock(mutex_);
    const Instant now = monotonic_now();
    outage_ns += (now - std::max(since, outage_counted_until_)).count();
    outage_counted_until_ = now;
  }

  // An export that has answered once is worth waiting for.
  void remember(const std::string& url) {
    const std::scoped_lock lock(mutex_);
    reached_.insert(url);
  }
  bool has_reached(const std::string& url) {
    const std::scoped_lock lock(mutex_);
    return reached_.contains(url);
  }

 private:
  std::mutex mutex_;
  Instant outage_counted_until_;
  std::set<std::string> reached_;
};

}  // namespace lockstep
