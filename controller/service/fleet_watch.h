#pragma once

#include <thread>

#include "controller/service/event_log.h"
#include "controller/service/queue.h"

namespace lockstep {

// Probes the hosts that no run holds, and raises an event when some go down or come back.
class FleetWatch {
 public:
  // All three must outlive this.
  FleetWatch(SiteFleet& site, Queue& queue, EventLog& events)
      : site_(site), queue_(queue), events_(events) {}

  void begin();
  // The queue's view, with whether each host is up.
  pb::FleetState fleet();

 private:
  void probe_all(const std::stop_token& stop);
  bool is_down(const std::string& name);
  void tell(const std::vector<std::string>& hosts, bool are_up);

  SiteFleet& site_;
  Queue& queue_;
  EventLog& events_;
  std::jthread thread_;
};

}  // namespace lockstep
