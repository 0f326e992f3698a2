#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <vector>

#include "agent/core/permissions.h"
#include "common/any.h"
#include "common/clock.h"
#include "proto/control.pb.h"

namespace lockstep {

// Thrown inside work that the end of the run has overtaken.
struct Cancelled : std::exception {};

// What lasts from one phase or query of a run to the next. Any thread may use it.
class RunContext {
 public:
  using Send = std::function<void(const pb::Report&)>;

  RunContext(const Permissions& permissions, Send send)
      : permissions_(permissions), send_(std::move(send)) {}

  const Permissions& permissions() const { return permissions_; }
  // The same on every agent of the run. It is set before any query or phase.
  const std::string& run_id() const { return run_id_; }
  void set_run_id(std::string id) { run_id_ = std::move(id); }
  void send(const pb::Report& report) const { send_(report); }

  // The run's one object of this type, such as a listening socket, made at first use.
  template <typename State>
  State& state() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& slot = states_[typeid(State)];
    if (!slot) slot = std::make_shared<State>();
    return *static_cast<State*>(slot.get());
  }

  // Has the query run when the run ends, even if this process has crashed by then. Call it before
  // doing the thing that it undoes. `subject` names that thing to the user.
  void owe(const std::string& subject, const google::protobuf::Message& undo);
  void discharge(const std::string& subject);
  void update(const pb::Duty& duty);
  // The newest first.
  std::vector<pb::Duty> duties() const;

  // Long work outside a worker calls this now and then, or it is taken for stalled.
  void show_life() { alive_at_ = monotonic_now(); }
  Instant alive_at() const { return alive_at_; }

  // Names a counter that rises while a device or server works for us, so that a long flush is no
  // stall. Reading it must never wait on that device.
  void watch_headway(const std::string& name, std::function<uint64_t()> counter);
  uint64_t headway() const;

 private:
  const Permissions& permissions_;
  Send send_;
  std::string run_id_;
  std::atomic<Instant> alive_at_ = monotonic_now();
  mutable std::mutex mutex_;
  std::map<std::type_index, std::shared_ptr<void>> states_;
  std::vector<pb::Duty> duties_;
  std::map<std::string, std::function<uint64_t()>> headway_counters_;
};

// Adds the duty to the list or, if it has no undo, strikes it off.
void update_duties(std::vector<pb::Duty>& duties, const pb::Duty& duty);

}  // namespace lockstep
