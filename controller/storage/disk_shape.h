#pragma once

#include <optional>
#include <string>

#include "controller/model/group.h"
#include "controller/model/options.h"
#include "controller/storage/disk_tests.h"

namespace lockstep {

// What makes a disk test like real work: mixes, skews, several files, pauses and amounts.

Options shape_options();
// Also reads --block. Throws bad_input.
void read_shape(const Settings& point, pb::FileJob& job);
void add_shape_params(Params& params, const Settings& point);
// Why these settings cannot shape this test, with the remedy.
std::optional<std::string> why_shape_cannot(const pb::FileJob& job, const DiskTest& test);
// Gives the job the test's access and pattern, and drops what only other tests use.
void shape_for(pb::FileJob& job, const DiskTest& test);

}  // namespace lockstep
