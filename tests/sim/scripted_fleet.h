#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "common/histogram.h"
#include "controller/model/agenda.h"
#include "controller/session/driver.h"
#include "controller/session/wire.h"

namespace lockstep::sim {

// Agents that answer at once, and whose every group does a thousand operations a second.
class ScriptedFleet final : public lockstep::Wire {
 public:
  static constexpr uint64_t kOpsPerSecond = 1000;
  static constexpr uint64_t kBlock = 4096;

  struct Agent {
    std::vector<pb::Prepare> prepared;
  };

  explicit ScriptedFleet(size_t size) : agents(size) {}

  std::vector<Agent> agents;
  // Called as each interval of a phase ends, with its index.
  std::function<void(uint64_t)> on_interval = [](uint64_t) {};
  // Of the slowest operation of a host in an interval.
  std::function<Nanos(size_t host, uint64_t index)> longest = [](size_t, uint64_t) { return 1ms; };
  std::function<Any(size_t host, const Any& query)> answer = [](size_t, const Any&) {
    return Any();
  };
  std::function<void(size_t host, pb::Welcome&)> introduce = [](size_t, pb::Welcome&) {};
  // It may change the record of one worker that a host gives for that group.
  std::function<void(const pb::Group&, pb::Record&)> complete = [](const pb::Group&, pb::Record&) {
  };
  bool stop_wanted = false;

  void crash(size_t host) {
    drop(host);
    events_.push_back({.host = host, .closed_because = "crashed"});
  }

  void send(size_t host, const pb::Command& command) override;
  void drop(size_t host) override { running_.erase(host); }
  std::optional<LinkEvent> next(Instant deadline) override;
  Instant now() const override { return now_; }
  bool interrupted() const override { return stop_wanted; }

 private:
  void end_interval();
  pb::Record record() const;

  Instant now_ = Instant(1000h);
  std::deque<LinkEvent> events_;
  // Whether each host that is at work has been told to stop.
  std::map<size_t, bool> running_;
  Instant started_at_;
  Nanos ran_for_{0};
  uint64_t index_ = 0;
};

// h0, h1 and so on.
std::vector<HostSpec> simulated_hosts(size_t count);
// Takes those hosts through a whole run.
pb::Result result_of(lockstep::Wire& wire, const std::vector<HostSpec>& hosts, const Agenda& agenda,
                     Timing timing = {}, const Watchers& watchers = {});
inline pb::Result result_of(ScriptedFleet& fleet, const Agenda& agenda, Timing timing = {},
                            const Watchers& watchers = {}) {
  return result_of(fleet, simulated_hosts(fleet.agents.size()), agenda, timing, watchers);
}

}  // namespace lockstep::sim
