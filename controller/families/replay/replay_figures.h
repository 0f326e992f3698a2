#pragma once

#include "controller/search/trial.h"
#include "controller/storage/judge.h"
#include "controller/trace/script.h"

namespace lockstep {

// replay.time, and then replay.operations for each kind of call and for all.
Figures replay_figures(const Script& script, Judge& judge);

}  // namespace lockstep
