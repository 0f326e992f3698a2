#pragma once

#include <functional>
#include <optional>
#include <string>

#include "controller/storage/preflight.h"
#include "proto/witness.pb.h"

namespace lockstep {

// What a second look at a server showed, off the clock.
struct SecondLook {
  std::optional<pb::PathFacts> path;
  // The same reads on a part of the data that had just been read, as fast as they would go.
  std::optional<pb::Measurement> reread;
};

// What the workers of a phase asked of their files.
struct FileWork {
  // Of the whole phase, whichever lane is judged.
  double read_bytes = 0;
  double written_bytes = 0;
  // The reads that were not of the bytes next to the last's, such as random blocks or whole small
  // files. Each needs a page of its own from a cache's storage.
  double scattered_reads = 0;
  // The writes of that kind, and the flushes before the last: each costs the storage extra bytes.
  double scattered_writes = 0;
  double flushes = 0;
  // For metadata: the files that were looked at one by one, listed, and made or changed.
  double lookups = 0;
  double listed = 0;
  double changes = 0;
  // The share of the data that compression and deduplication must keep.
  double unique_share = 1;

  // Which of it the figure counts.
  enum class Counts : uint8_t { kAll, kReads, kWrites };
  Counts counts = Counts::kAll;

  // Nothing was done to keep the reads from the client's cache.
  bool warm = false;
  // The server's cache is what the user wants to measure.
  bool server_warm = false;
  bool direct = false;
  // The clock stopped without waiting for the writes to leave memory.
  bool unflushed = false;
  // What to try when reads that were meant to be cold were not.
  std::string cold_remedy = "try --direct, or a larger --size";

  // Called only where a server supplied the reads and no observer saw its disks. See
  // look_again() in server_cache.h.
  std::function<SecondLook()> second_look;
};

// Holds a file figure against its evidence. Sets its source, and adds `cached`, `unflushed`,
// `server-cached` and `contended` where they are deserved. Call it before judge_mounts().
void judge_source(pb::Measurement& measurement, const GroupRecord& record, const FileWork& work,
                  const TargetSurvey& targets);

}  // namespace lockstep
