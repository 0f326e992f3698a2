#pragma once

#include "controller/service/fleet_watch.h"
#include "controller/service/queue.h"
#include "controller/service/schedules.h"
#include "controller/service/standings.h"
#include "controller/service/tokens.h"

namespace lockstep {

// Of a request's body, over gRPC or HTTP.
inline constexpr size_t kMostRequestBytes = kMiB;
inline constexpr uint32_t kMostRunsInAPage = 10'000;

// What both APIs serve.
struct Service {
  Store& store;
  Queue& queue;
  Schedules& schedules;
  Tokens& tokens;
  const RevokedUsers& revoked;
  EventLog& events;
  FleetWatch& watch;
  Standings& standings;
};

}  // namespace lockstep
