#pragma once

#include <functional>
#include <optional>
#include <string>

#include "controller/analysis/finding_table.h"
#include "controller/storage/target_survey.h"
#include "proto/witness.pb.h"

namespace lockstep {

inline constexpr double kPageBytes = 4096;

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
  Remedy cold_remedy = "more-data";

  // False for an engine that only counts, or takes space.
  bool moves_data = true;
  double working_set = 0;
  // Work that was counted at the stonewall may have been only in memory, or unevenly shared out.
  bool needs_whole_phase = false;
  // The rate at which operations are counted is, from moment to moment, the storage's, once each
  // worker has filled its buffer.
  bool follows_storage = true;
  double buffered_per_worker = 0;
  // A count of entries decides its length, and on a local disk it is all CPU work. Neither is a
  // cause for doubt.
  bool is_brief_by_design = false;
  Remedy length_remedy;
  // All workers together, and the bytes of each operation.
  double offered_ops_per_s = 0;
  double mean_bytes = 0;
  bool sizes_vary = false;
  // What is offered is what accelerators would take, and falling short of it is the answer.
  bool sets_own_pace = false;

  // Called only where a server supplied the reads and no observer saw its disks. See
  // look_again() in server_cache.h.
  std::function<SecondLook()> second_look;
};

// Whether the observer counted only the disks beneath the target.
bool counts_the_targets_disks(const pb::Measurement& measurement);

// Holds a file figure against its evidence. Sets its source, and adds `cached`, `unflushed`,
// `server-cached` and `contended` where they are deserved.
void judge_source(pb::Measurement& measurement, const GroupRecord& record, const FileWork& work,
                  const TargetSurvey& targets);

}  // namespace lockstep
