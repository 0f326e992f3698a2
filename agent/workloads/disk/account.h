#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/core/meter.h"
#include "agent/engines/engine.h"
#include "agent/workloads/disk/latency_log.h"
#include "proto/walk.pb.h"

namespace lockstep {

// What one worker notes of its own work, in memory that is set aside before the start.
class Account {
 public:
  // The agent's workers share one budget.
  Account(const pb::EachWorker& wanted, size_t workers, bool mixed);

  // Both on the worker's thread.
  void begin(Instant start);
  void end();

  void note(const Operation& operation, Instant now, Nanos latency) {
    Book& book = books_[mixed_ && operation.writes() ? 1 : 0];
    if (now >= book.step_end) [[unlikely]] {
      turn_page(book, now);
    }
    Step& step = book.steps[book.current];
    ++step.ops;
    step.bytes += operation.length;
    step.sum += latency;
    step.longest = std::max(step.longest, latency);
    if (book.latencies) [[unlikely]] {
      book.latencies->add(now - start_, latency);
    }
    if (book.traced < book.trace.size()) [[unlikely]] {
      book.trace[book.traced++] = {now - start_, latency, operation.offset, operation.length};
    }
  }

  // So many operations have ended out of a queue that held `depth`.
  void note_depth(size_t depth, size_t ended) {
    depths_[std::clamp<size_t>(std::bit_width(depth), 1, depths_.size()) - 1] += ended;
  }

  // The meters are those of the reads, the writes and the flushes, where each has its own.
  pb::WorkerAccount report(const std::array<const Meter*, 3>& meters) const;

 private:
  struct Step {
    uint64_t ops = 0;
    uint64_t bytes = 0;
    Nanos sum{0};
    Nanos longest{0};
  };
  struct Traced {
    Nanos end;
    Nanos latency;
    uint64_t offset;
    uint64_t length;
  };
  struct Book {
    Instant step_end;
    size_t current = 0;
    size_t traced = 0;
    Nanos step{0};
    std::vector<Step> steps;
    std::vector<Traced> trace;
    std::optional<LatencyLog> latencies;
  };

  void turn_page(Book& book, Instant now) const;
  void fill(const Book& book, const Meter& meter, pb::WorkerAccount::Lane& lane) const;

  bool mixed_;
  std::array<Book, 2> books_;
  // Operations at a depth from 1, 2, 4 and so on.
  std::array<uint64_t, 7> depths_{};
  Instant start_;
  Instant end_;
  std::map<std::string, double> usage_;
};

}  // namespace lockstep
