#pragma once

#include "controller/session/activity.h"
#include "proto/service.pb.h"

namespace lockstep {

// An Activity on its way from a service's run to a watcher, and back.
pb::LiveState live_state_of(const Activity& activity);
Activity activity_of(const pb::LiveState& live);

// Those that have not been told, which it then counts as told.
std::vector<pb::Event> events_since(const pb::LiveState& live, uint64_t& told);

}  // namespace lockstep
