#pragma once

#include <cstdint>

#include "common/operation_kind.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// What follows from a job, for both programs.

inline constexpr uint64_t kMaxFilesPerWorker = 10'000;
// Keeps a job, and a label for each of its files, within one message.
inline constexpr uint64_t kMaxFilesPerAgent = 16'384;
// How far a writer may be ahead of its device, with write_behind.
inline constexpr uint64_t kWriteBehindBytes = 16 << 20;
// Smaller files are written out far faster together, by the flush.
inline constexpr uint64_t kLeastSentBytes = 32 << 10;
inline constexpr uint64_t kMaxPatternBytes = 512;

uint32_t files_per_worker(const pb::FileJob& job);
uint64_t worker_count(const pb::FileJob& job);
// It writes to the files that it is given; a copy does not.
bool changes_files(const pb::FileJob& job);
// Each operation's size or place is drawn afresh.
bool is_drawn(const pb::FileJob::Source& source);
// It ends after an amount of work, not after whole passes.
bool is_limited(const pb::FileJob::Source& source);
// A finished pass has written every byte.
bool writes_everything(const pb::FileJob::Source& source);
double mean_block(const pb::FileJob::Source& source);
// From a file's offset to the end of its last block.
uint64_t file_extent(const pb::FileJob& job);

// The buffer for one operation, in whole pages.
uint64_t slot_bytes(const pb::FileJob& job);
// All that one worker needs: its buffers, its meters and its engine's queue.
double worker_memory_bytes(const pb::FileJob& job);

// For writing files out, or reading them in, as fast as can be.
pb::FileJob plain_job(pb::FileJob::Access access, const pb::FileJob::Data& data);

}  // namespace lockstep
