#pragma once

#include "controller/storage/ballast.h"
#include "controller/storage/source.h"

namespace lockstep {

class FileSet;

// Off the clock, on either side of a trial: pushes its files out of a cache that lies behind the
// clients, if the trial has a ballast for that, and samples what the cache holds.
void sample_before(FileSet& set, const Trial& trial, CacheEvidence& evidence);
// Every phase on a set calls this, since any may leave its files in that cache.
void note_use_of_cache(const FileSet& set);
void sample_after(FileSet& set, const Trial& trial, const GroupRecord& record, FileWork& work);

// What that evidence shows of a figure's reads, or of its writes. It adds `server-cached` where
// that is deserved.
ShareBounds bound_hidden_cache(pb::Measurement& figure, const FileWork& work, bool of_writes);

// How long the disks took over a figure's writes, where a cache is shown to have taken them faster.
std::optional<double> lasting_seconds(const pb::Measurement& figure, const Drain& drain);

}  // namespace lockstep
