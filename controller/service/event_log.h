#pragma once

#include <map>
#include <mutex>
#include <string>

#include "controller/events/announcer.h"
#include "controller/store/database.h"
#include "proto/queue.pb.h"

namespace lockstep {

// The service's events: kept for its page, logged, and announced. Threads may share one.
class EventLog {
 public:
  // The database must outlive this.
  EventLog(Database& database, const Settings& settings);

  // "https://bench:7451", before any event is raised.
  void set_page(std::string address) { page_ = std::move(address); }
  // `view` is the path on the page that tells more. A full disk stops no announcement.
  void raise(pb::Event event, const std::string& view);
  pb::Events latest(uint32_t limit);

  // What was last said of something, so that each change is told once, even across a restart.
  // Empty for nothing.
  std::string state_of(const std::string& subject);
  // Returns the state that it had.
  std::string set_state(const std::string& subject, const std::string& state);

 private:
  Database& database_;
  Announcer announcer_;
  std::string page_;
  std::mutex mutex_;
  std::map<std::string, std::string> states_;
};

}  // namespace lockstep
