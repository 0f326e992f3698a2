#pragma once

#include <mutex>
#include <string>

#include "controller/service/journal.h"
#include "controller/service/queue.h"
#include "controller/service/revoked_users.h"

namespace lockstep {

// Plans that are submitted at set times.
class Schedules {
 public:
  // All three must outlive this.
  Schedules(Database& database, Queue& queue, const RevokedUsers& revoked)
      : database_(database), queue_(queue), revoked_(revoked) {}

  // As SetSchedule in proto/service.proto.
  pb::Schedules set(pb::Schedule schedule, const std::string& owner);
  pb::Schedules list();
  // Submits each that is due, once however many turns it has missed, unless its last run is still
  // in the queue.
  void take_turns(WallTime now);

 private:
  void save(pb::Schedule& schedule, WallTime now);

  Database& database_;
  Queue& queue_;
  const RevokedUsers& revoked_;
  std::mutex mutex_;
};

}  // namespace lockstep
