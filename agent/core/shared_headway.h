#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/clock.h"

namespace lockstep {

// Signs of life from storage that has other users too. They excuse a silent worker only for as long
// as its own work could take, so that a busy neighbour cannot hide one that is stuck. It is part
// of a run's state, and any thread may use it.
class SharedHeadway {
 public:
  // Only `ping` may wait on the storage.
  struct Storage {
    // Rises while it works, for anyone.
    std::function<uint64_t()> activity;
    // What this process has written so far.
    std::function<uint64_t()> written_bytes;
    // For a device: what the machine has yet to write.
    std::function<uint64_t()> backlog_bytes;
    // For a server, which is silent during a long commit: one small call. False if it failed.
    std::function<bool()> ping;
  };

  // Replaces what was known under that name, and so begins a new piece of work.
  void watch(const std::string& name, Storage storage);
  // A worker may have this much in flight. A direct write leaves nothing to flush.
  void expect(const std::string& name, uint64_t bytes, bool direct);

  // Asked again and again while a worker is silent: whether to count the time since the last
  // asking as headway.
  bool excuses(Instant quiet_since, Instant now);

 private:
  struct Pings {
    std::atomic<bool> waiting = false;
    std::atomic<uint64_t> answered = 0;
  };
  struct Watched {
    Storage storage;
    uint64_t written_before = 0;
    uint64_t in_flight = 0;
    bool direct = false;
    // Outlives this, since a ping may never return.
    std::shared_ptr<Pings> pings = std::make_shared<Pings>();

    // Of the silence that is being judged.
    Instant quiet_since;
    uint64_t unflushed = 0;
    uint64_t activity = 0;
    uint64_t least_backlog = 0;

    bool excuses(Instant since, Instant now);
    void send_ping();
  };

  std::mutex mutex_;
  std::map<std::string, Watched> watched_;
};

}  // namespace lockstep
