#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/coordinator/coordinator.h"
#include "controller/fleet/fleet.h"
#include "controller/model/plan.h"
#include "controller/session/activity.h"
#include "proto/result.pb.h"

namespace lockstep {

// Thrown through a step when the run cannot go on. The result already says why.
struct RunAborted : std::exception {};

// Whom a session tells what is happening.
struct Watchers {
  // Several times a second while hosts work.
  std::function<void(const Activity&)> on_activity;
  // Whenever the result has changed.
  std::function<void(const pb::Result&)> on_result;
};

// One run, as the steps of a plan see it. It feeds the coordinator from the network and the clock,
// and gathers the result. Calls block, and throw RunAborted on a fault or an interrupt.
class Session {
 public:
  Session(Fleet& fleet, Patience patience, pb::Result& result, Watchers watchers);

  // Hosts are known by their places in this list.
  const std::vector<HostSpec>& hosts() const { return fleet_.hosts(); }
  // The first `limit` hosts, less observers and those lost under --keep-going.
  std::vector<size_t> live_hosts(size_t limit = SIZE_MAX) const;
  const pb::Welcome& welcome(size_t host) const { return welcomes_.at(host); }
  const std::string& run_id() const { return result_.run_id(); }

  // Untimed queries, at most one a host, all at once. `purpose` is shown while they take.
  std::map<size_t, Any> ask(const std::string& purpose, const std::vector<Assignment>& queries);
  // The same query for each of the hosts.
  std::map<size_t, Any> ask(const std::string& purpose, const std::vector<size_t>& hosts,
                            const google::protobuf::Message& query);
  // Observers join every phase that is measured.
  GroupRecord run(Group phase);

  // Runs a step as if only these hosts were live, and returns what it would have published.
  // `purpose` is shown meanwhile.
  std::vector<pb::Measurement> rehearse(const Step& step, const std::vector<size_t>& hosts,
                                        const std::string& purpose);

  // Adds to the result, and returns the measurement's place in it.
  size_t publish(pb::Measurement measurement);
  void revise(size_t place, pb::Measurement measurement);
  const pb::Result& result() const { return result_; }
  // A fact about the whole run; one that is already there is not repeated.
  void note(const std::string& text);
  void add_inventory(size_t host, const std::string& name, const std::string& fact);
  // Records an error, so that the run will count as failed, and goes on.
  void report_error(const Error& error);

  // For execute() alone.
  void greet();
  void end();
  void enter_step(size_t step, size_t steps);
  ExitStatus status() const { return status_; }

 private:
  struct Rehearsal {
    std::set<size_t> hosts;
    std::string purpose;
    std::vector<pb::Measurement> results;
  };

  std::vector<Assignment> taking_part(std::vector<Assignment> requests) const;
  Outcome drive(const Actions& first);
  void perform(const Actions& actions);
  void require_capabilities(const std::vector<Assignment>& requests);
  void absorb(const Outcome& outcome);

  Fleet& fleet_;
  pb::Result& result_;
  Watchers watchers_;
  Coordinator coordinator_;
  Nanos progress_interval_;
  ActivityTracker activity_;
  std::map<size_t, pb::Welcome> welcomes_;
  std::optional<Rehearsal> rehearsal_;
  Instant wake_at_;
  ExitStatus status_ = ExitStatus::kDone;
};

}  // namespace lockstep
