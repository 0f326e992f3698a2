#pragma once

#include "common/file_job.h"
#include "controller/families/disk/disk_tests.h"
#include "controller/storage/setup.h"

namespace lockstep {

// What all of a point's tests share. Each adds its own access, pattern and files. Throws bad_input.
pb::FileJob read_disk_job(const Setup& setup);
// Sets a worker's size, and with it a block that was not given, as the rules allow.
void resize(pb::FileJob& job, const Setup& setup, uint64_t worker_bytes);
// A worker's bytes, in all of its files.
uint64_t worker_bytes(const pb::FileJob& job);
// A worker's part of a working set that a search chose: whole blocks, and whole MiB if it is large.
uint64_t round_to_blocks(const pb::FileJob& job, uint64_t worker_bytes);
// What the user or a search has asked of each worker, or 0.
uint64_t asked_bytes(const pb::FileJob& job, const Setup& setup);

// Throws bad_input where the job cannot run these tests.
void refuse_impossible(const pb::FileJob& job, const Setup& setup);
void add_disk_params(Params& params, const pb::FileJob& job, const Settings& point);

// Gives the job the test's access and pattern, and drops what only other tests use.
void shape_for(pb::FileJob& job, const DiskTest& test);

}  // namespace lockstep
