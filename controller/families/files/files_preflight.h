#pragma once

#include "controller/families/files/files_setup.h"

namespace lockstep {

// Looks at the target, and finds the user's files or makes sure that ours will fit. Throws
// bad_input, before any load.
void check_files_step(Session& session, FilesSetup& setup);

// The bytes that a worker's files take, in whole pages.
double space_per_worker(const FilesSetup& setup);

}  // namespace lockstep
