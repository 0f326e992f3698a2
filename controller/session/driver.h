#pragma once

#include <any>
#include <chrono>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <typeindex>
#include <vector>
#include "controller/coordinator/coordinator.h"
#include "controller/session/activity.h"
#include "controller/session/ledger.h"
#include "controller/session/phase_streams.h"
#include "controller/session/run_aborted.h"
#include "controller/session/wire.h"

namespace lockstep {

struct Timing {
  Patience patience;
  // The step of every series.
  Nanos interval = 1s;
};

// Feeds the coordinator from the wire, one request at a time. Hosts are known by their places in
// the fleet. Calls block, and throw RunAborted on a fault or an interrupt.
class Driver {
 public:
  // All three references must outlive this.
  Driver(Wire& wire, const std::vector<HostSpec>& hosts, Timing timing, Ledger& ledger);

  const std::vector<HostSpec>& hosts() const { return hosts_; }
  bool is_live(size_t host) const { return coordinator_.is_live(host); }
  const pb::Welcome& welcome(size_t host) const { return welcomes_.at(host); }
  Ledger& ledger() { return ledger_; }
  Instant now() const { return wire_.now(); }

  const Timing& timing() const { return timing_; }
  bool is_interrupted() const { return wire_.interrupted(); }
  void defer_interrupts(bool defers) { defers_interrupts_ = defers; }

  void greet();
  std::map<size_t, Any> ask(const std::string& purpose, const std::vector<Assignment>& queries);
  // One phase; a record for each group. If it is cut short, a group that was being measured leaves
  // a figure with its series and no value.
  std::vector<GroupRecord> run(std::vector<Group> groups);
  // Waits, with the hosts still watched.
  void pause(Nanos span);
  void end();

  // The run's one object of this type, made at first use.
  template <typename State>
  State& state() {
    std::any& slot = states_[typeid(State)];
    return slot.has_value() ? std::any_cast<State&>(slot) : slot.emplace<State>();
  }

  void enter_step(size_t step, size_t steps) { activity_.enter_step(step, steps); }

 private:
  Outcome drive(const Actions& first, Instant not_before = Instant::min());
  void take(LinkEvent event, Instant now);
  void perform(const Actions& actions);
  void absorb(const Outcome& outcome);

  bool must_abort();
  void send_notes(uint32_t id, const std::vector<Assignment>& notes);
  void steer_groups();

  bool has_lost_every_worker(const Group& group) const;
  void stand_in_for_lost_groups(Instant now);

  void tell_interval(size_t id, const Group& group, const IntervalRow& row);
  std::vector<GroupRecord> records_of(const std::vector<Group>& groups, Outcome& outcome) const;
  void publish_unfinished(const Group& group, const GroupRecord& record);

  Wire& wire_;
  const std::vector<HostSpec>& hosts_;
  Timing timing_;
  Ledger& ledger_;
  Coordinator coordinator_;
  ActivityTracker activity_;
  std::map<size_t, pb::Welcome> welcomes_;
  Instant wake_at_;
  bool interrupted_ = false;
  bool defers_interrupts_ = false;
  bool is_stopping_ = false;
  std::optional<Instant> interrupted_at_;

  std::map<std::type_index, std::any> states_;

  // Of the phase under way.
  std::span<const Group> groups_;
  // When the first of several groups was left with no workers, from the start.
  std::optional<Nanos> group_lost_after_;
  Nanos longest_stall_{0};
  std::optional<PhaseStreams> streams_;
  size_t measured_phases_ = 0;
  std::optional<Instant> first_start_;
};

}  // namespace lockstep
