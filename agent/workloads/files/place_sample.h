#pragma once

#include "agent/core/run_context.h"
#include "proto/witness.pb.h"

namespace lockstep {

pb::PlaceTimes sample_places(const pb::SamplePlaces& query, RunContext& context);

}  // namespace lockstep
