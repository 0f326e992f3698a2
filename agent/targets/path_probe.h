#pragma once

#include "agent/core/run_context.h"
#include "proto/witness.pb.h"

namespace lockstep {

pb::PathFacts probe_path(const pb::ProbePath& query, RunContext& context);

}  // namespace lockstep
