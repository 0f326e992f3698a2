#pragma once

#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"

namespace lockstep::iozone {

// The pass's job, but for its files.
pb::FileJob job_of(const Request& request, const Pass& pass, const Cell& cell);
// Whether this worker of test 8 is a reader.
bool reads_in_mix(const Request& request, uint64_t worker, uint64_t workers);
bool stonewalls(const Request& request, const Pass& pass);

// Whether the pass leaves a whole file, whatever it found.
bool makes_file(const Pass& pass);
// Whether some pass needs a whole file before any has made one.
bool needs_kept_file(const Request& request);
bool changes_files(const Request& request);

}  // namespace lockstep::iozone
