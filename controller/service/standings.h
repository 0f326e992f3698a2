#pragma once

#include <map>
#include <mutex>
#include <string>

#include "controller/service/event_log.h"
#include "controller/service/schedules.h"

namespace lockstep {

// How each schedule's figures are doing, and the events that follow from a run's end.
class Standings {
 public:
  // All three must outlive this.
  Standings(Store& store, Schedules& schedules, EventLog& events)
      : store_(store), schedules_(schedules), events_(events) {}

  void hear_of_end(const std::string& run_id);
  pb::Overview overview();

 private:
  // Of the figures that the schedule measures now.
  pb::Trends trends_of(const std::string& schedule, const std::string& last_run);
  void tell_of_changed_figures(const pb::RunSummary& run);

  Store& store_;
  Schedules& schedules_;
  EventLog& events_;
  std::mutex mutex_;
  // By schedule: the run up to which they were found, and the trends.
  std::map<std::string, std::pair<std::string, pb::Trends>> known_;
};

}  // namespace lockstep
