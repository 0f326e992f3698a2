#pragma once

#include "controller/storage/file_set.h"

namespace lockstep {

// The one way from settings to judged figures, for every storage test and every search. An
// unmeasured trial gives none.
Figures run_trial(FileSet& set, const Trial& trial);

}  // namespace lockstep
