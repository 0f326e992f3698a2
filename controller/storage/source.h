#pragma once

#include <functional>
#include <optional>
#include <string>

#include "controller/analysis/finding_table.h"
#include "controller/storage/ballast.h"
#include "controller/storage/target_survey.h"

namespace lockstep {

inline constexpr double kPageBytes = 4096;

// What was seen, off the clock, of a cache that lies behind the clients.
struct CacheEvidence {
  // Samples from before the reads, from after them, and from after the writes.
  Residency before;
  Residency after;
  Residency written;
  std::optional<Drain> drain;
  double set_bytes = 0;
  double repeated_bytes = 0;
  // What the first sample itself left in the cache.
  double touched_share = 0;
  // --server-cache.
  double stated_cache_bytes = 0;
  Remedy remedy;
};

inline bool is_skewed(const pb::Skew& skew) { return skew.zipf() > 0 || skew.zones_size() > 1; }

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

  // Any part of the data is as likely to be read early as any other.
  bool in_random_order = false;
  // A place may be drawn twice in one pass, and with a skew some are drawn far more often.
  bool draws_places = false;
  bool is_skewed = false;
  // A write's latency ends when the data is in memory.
  bool latency_is_buffered = false;
  CacheEvidence hidden;
};

// The share of the needed bytes that a counter did not see. One that tests share was divided among
// them by their bytes, so all that it lacks may be this test's.
ShareBounds bounds_of_counter(double moved, double needed, const Neighbours& neighbours);

// Holds a file figure against its evidence. Sets its cached share and its source, and adds
// `cached`, `unflushed`, `server-cached` and `contended` where they are deserved.
void judge_source(pb::Measurement& measurement, const GroupRecord& record, const FileWork& work,
                  const TargetSurvey& targets);

}  // namespace lockstep
