#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/any.h"
#include "proto/file_job.pb.h"
#include "proto/record.pb.h"
#include "tests/sim/filer.h"

namespace lockstep::sim {

inline constexpr uint64_t kEntryBytes = 4 * kKiB;

// What one worker does to the filer, whichever family asked. Small files and entries count as the
// blocks of one large file.
struct Load {
  uint64_t file = 0;
  uint64_t block = 0;
  // Of the file: the operations before its first, and those in one pass.
  uint64_t first_op = 0;
  uint64_t ops = 0;
  bool writes = false;
  bool moves_data = true;
  bool is_random = false;
  bool repeats = true;
  // A pass that is cut short is finished off the clock.
  bool completes = false;
  bool from_own_cache = false;
  double depth = 1;
  double ops_per_s = 0;
};

std::string path_of(const pb::DiskFile& file);
uint64_t file_named(const std::string& path);

// One for each worker of a FileJob, a TreeJob or a MetaJob.
std::vector<Load> loads_of(const Any& job, bool is_timed);
// That job's detail, from the operations that each of its workers has done.
Any detail_of(const Any& job, const std::vector<uint64_t>& ops);

// Operations by their latency.
using Latencies = std::map<Nanos, uint64_t>;
pb::Histogram histogram_of(const Latencies& latencies);

// Goes through its load a cell at a time. Within a cell, its operations end evenly.
class StorageWorker {
 public:
  StorageWorker(size_t client, const Load& load, Instant start, Nanos duration);

  const Load& load() const { return load_; }
  bool is_running() const { return running_; }
  // When step() is next wanted.
  Instant due() const { return std::min(request_ends_, deadline_); }
  void step(Filer& filer);
  void stop(Instant now);
  // Returns when it is done.
  Instant complete(Filer& filer, Instant now);

  // Those that it has ended since the last call.
  void take_operations(Instant now, Latencies& latencies);
  uint64_t ops() const { return ops_; }
  uint64_t bytes_of(uint64_t ops) const { return load_.moves_data ? ops * load_.block : 0; }
  double hit_bytes() const { return static_cast<double>(bytes_of(hit_ops_)); }
  const Latencies& latencies() const { return latencies_; }
  const pb::Track& track() const { return track_; }

 private:
  Filer::Request next_request() const;
  uint64_t ops_at(Instant now) const;
  void count_until(Instant now);

  size_t client_;
  Load load_;
  Instant start_;
  Instant deadline_;
  bool running_ = true;
  uint64_t ops_ = 0;
  uint64_t taken_ops_ = 0;
  uint64_t hit_ops_ = 0;
  bool is_hit_ = false;
  uint64_t request_ops_ = 0;
  Instant request_began_;
  Instant request_ends_;
  // Under a pace, an operation then ends early in its gap.
  bool is_on_time_ = false;
  Nanos latency_{0};
  Latencies latencies_;
  pb::Track track_;
};

}  // namespace lockstep::sim
