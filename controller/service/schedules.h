#pragma once

#include <map>
#include <mutex>
#include <string>

#include "controller/service/event_log.h"
#include "controller/service/journal.h"
#include "controller/service/queue.h"
#include "controller/service/revoked_users.h"

namespace lockstep {

// Plans that are submitted at set times.
class Schedules {
 public:
  // All four must outlive this.
  Schedules(Store& store, Queue& queue, const RevokedUsers& revoked, EventLog& events)
      : store_(store), queue_(queue), revoked_(revoked), events_(events) {}

  // As SetSchedule in proto/service.proto.
  pb::Schedules set(pb::Schedule schedule, const std::string& owner);
  pb::Schedules list();
  // Throws bad_input if there is none.
  pb::Schedule named(const std::string& name);
  // Submits each that is due, once however many turns it has missed, unless its last run is still
  // in the queue.
  void take_turns(WallTime now);

 private:
  void save(pb::Schedule& schedule, WallTime now);
  void put(pb::Schedule schedule, const std::string& owner);
  void remove(const std::string& name, const std::string& who);
  void act(const std::string& name, const std::string& action, const std::string& who);
  void submit(pb::Schedule& schedule, const std::string& owner);

  Store& store_;
  Database& database_ = store_.database();
  Queue& queue_;
  const RevokedUsers& revoked_;
  EventLog& events_;
  std::mutex mutex_;
  std::map<std::string, WallTime> rests_until_;
};

}  // namespace lockstep
