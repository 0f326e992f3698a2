#pragma once

#include "agent/core/run_context.h"
#include "proto/witness.pb.h"

namespace lockstep {

pb::Evicted evict_files(const pb::EvictFiles& query, RunContext& context);

}  // namespace lockstep
