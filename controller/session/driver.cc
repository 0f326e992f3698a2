#include "controller/session/driver.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <algorithm>
#include <array>
#include "common/operation_kind.h"
#include "common/this_host.h"
#include "common/version.h"
#include "controller/analysis/concurrent_groups.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

bool is_measured_group(const Group& group) { return group.role == Role::kMeasured; }

// Their lane becomes a counter, so that no rate or latency can take them for work.
void count_errors(pb::Record& record) {
  auto& lanes = *record.mutable_lanes();
  const auto errors = std::ranges::find(lanes, lane_of(OperationKind::kError), &pb::Lane::name);
  if (errors == lanes.end()) return;
  pb::Counter& failed = *record.add_counters();
  failed.set_name("failed_ops");
  for (const uint64_t count : errors->latency().counts())
    failed.set_value(failed.value() + static_cast<double>(count));
  lanes.erase(errors);
}

}  // namespace

Driver::Driver(Wire& wire, const std::vector<HostSpec>& hosts, Timing timing, Ledger& ledger)
    : wire_(wire),
      hosts_(hosts),
      timing_(timing),
      ledger_(ledger),
      coordinator_(hosts.size(), timing.patience) {}

void Driver::greet() {
  pb::Hello hello;
  hello.set_protocol(kProtocolVersion);
  hello.set_version(release_version());
  hello.set_owner(printable(login_name() + "@" + own_host_name()));
  hello.set_run_id(ledger_.result().run_id());
  // A large fleet reports less often, so that the controller's load stays level.
  const Nanos every = std::clamp<Nanos>(hosts_.size() * 4ms, 250ms, 4s);
  hello.set_progress_interval_ns(std::min(every, timing_.patience.silence / 4).count());
  activity_.expect_progress_every(every);
  activity_.begin("connecting");
  const Outcome outcome = drive(coordinator_.greet(hello, wire_.now()));
  for (const auto& [host, reply] : outcome.replies)
    ledger_.add_host(host, welcomes_[host] = reply.welcome());
  absorb(outcome);
}

void Driver::end() {
  activity_.begin("clearing up");
  const Outcome outcome = drive(coordinator_.end(wire_.now()));
  for (const Fault& fault : outcome.faults) {
    ledger_.report_error(failure(fault.message).on_host(hosts_[fault.host].name));
  }
  for (const auto& [host, reply] : outcome.replies) {
    for (const std::string& leftover : reply.ended().leftovers()) {
      ledger_.report_error(failure(leftover).on_host(hosts_[host].name));
    }
  }
}

std::map<size_t, Any> Driver::ask(const std::string& purpose,
                                  const std::vector<Assignment>& queries) {
  activity_.begin(purpose);
  const Outcome outcome = drive(coordinator_.ask(queries, wire_.now()));
  absorb(outcome);
  std::map<size_t, Any> answers;
  for (const auto& [host, reply] : outcome.replies) answers[host] = reply.answer();
  return answers;
}

std::vector<GroupRecord> Driver::run(std::vector<Group> groups) {
  for (Group& group : groups) {
    std::erase_if(group.jobs, [this](const Assignment& job) { return !is_live(job.host); });
  }
  if (std::ranges::any_of(groups, is_measured_group)) ++measured_phases_;
  activity_.begin(groups);
  streams_.emplace(
      groups, timing_.interval,
      [&](size_t id, const IntervalRow& row) { tell_interval(id, groups[id], row); },
      ledger_.watchers().wants_host_rows);
  groups_ = groups;
  group_lost_after_.reset();
  longest_stall_ = 0ns;
  const absl::Cleanup close_phase = [this] {
    streams_.reset();
    groups_ = {};
  };
  Outcome outcome = drive(coordinator_.run(groups, timing_.interval, wire_.now()));
  std::vector<GroupRecord> records = records_of(groups, outcome);
  const bool refused = !outcome.faults.empty() && outcome.faults.front().bad_input;
  for (size_t id = 0; id < groups.size() && outcome.aborted && !refused; ++id)
    publish_unfinished(groups[id], records[id]);
  absorb(outcome);
  share_counters(groups, records);
  for (GroupRecord& record : records) {
    if (!group_lost_after_) break;
    record.neighbour_ended_after =
        std::min(record.neighbour_ended_after.value_or(Nanos::max()), *group_lost_after_);
  }
  for (size_t id = 0; id < groups.size(); ++id) {
    if (is_measured_group(groups[id]))
      notify(ledger_.watchers().on_record, groups[id], records[id]);
  }
  return records;
}

bool Driver::has_lost_every_worker(const Group& group) const {
  return std::ranges::none_of(group.jobs, [this](const Assignment& job) {
    return is_live(job.host) && !hosts_[job.host].observes;
  });
}

// The first group to finish stops those beside it, which may have been given hours. One whose hosts
// are lost is taken to finish when its time is up, or at once if it was given no time.
void Driver::stand_in_for_lost_groups(Instant now) {
  if (groups_.size() < 2 || coordinator_.stage() != Coordinator::Stage::kRunning) return;
  for (const Group& group : groups_) {
    if (!has_lost_every_worker(group)) continue;
    if (!group_lost_after_) group_lost_after_ = std::max<Nanos>(now - coordinator_.start_at(), 0ns);
    if (now >= coordinator_.start_at() + group.duration) perform(coordinator_.stonewall(now));
  }
}

void Driver::pause(Nanos span) {
  if (span <= 0ns) return;
  activity_.begin("pausing");
  absorb(drive(coordinator_.ask({}, wire_.now()), wire_.now() + span));
}

std::vector<GroupRecord> Driver::records_of(const std::vector<Group>& groups,
                                            Outcome& outcome) const {
  std::vector<GroupRecord> records(groups.size());
  std::map<size_t, int> taken;
  for (size_t id = 0; id < groups.size(); ++id) {
    GroupRecord& record = records[id];
    if (streams_) record.series = streams_->merger(id).all_series();
    for (const auto& [host, job] : groups[id].jobs) {
      const auto reply = outcome.replies.find(host);
      // The loss of a host that had no part in a group takes nothing from its figure.
      if (!is_live(host)) record.lost_hosts.push_back(hosts_[host].name);
      if (outcome.aborted || reply == outcome.replies.end()) continue;
      pb::Records& reported = *reply->second.mutable_records();
      if (taken[host] >= reported.groups_size())
        throw failure("the agent left out a group's record").on_host(hosts_[host].name);
      pb::Record* own = reported.mutable_groups(taken[host]++);
      count_errors(*own);
      record.hosts.push_back({host, hosts_[host].name, welcome(host).machine_id(),
                              outcome.clocks.at(host), std::move(*own)});
    }
    std::ranges::sort(record.hosts, {}, &HostRecord::host);
  }
  return records;
}

void Driver::publish_unfinished(const Group& group, const GroupRecord& record) {
  if (!is_measured_group(group) || (interrupted_ && record.series.empty())) return;
  pb::Measurement unfinished = blank_measurement(group);
  for (const std::string& name : record.lost_hosts) unfinished.add_lost_hosts(name);
  if (!record.series.empty()) *unfinished.mutable_series() = record.series.at(std::nullopt);
  if (longest_stall_ >= 1s)
    (*unfinished.mutable_evidence())["outage_s"] = to_seconds(longest_stall_);
  if (group.on_unfinished) group.on_unfinished(unfinished);
  ledger_.publish(std::move(unfinished));
}

void Driver::tell_interval(size_t id, const Group& group, const IntervalRow& row) {
  if (!row.host) activity_.observe(id, row);
  if (!is_measured_group(group)) return;
  if (!first_start_) first_start_ = coordinator_.start_at();
  const Instant ended_at = coordinator_.start_at() + row.ends_after;
  const std::string total = row.of_survivors ? "survivors" : "all";
  notify(ledger_.watchers().on_interval,
         SeriesRow{.group = group,
                   .interval = row,
                   .host = row.host ? hosts_[*row.host].name : total,
                   .phase = measured_phases_,
                   .time = std::chrono::system_clock::now() - (wire_.now() - ended_at),
                   .elapsed = ended_at - *first_start_});
}

bool Driver::must_abort() {
  constexpr Nanos kTimeToEndWell = 30s;
  if (!wire_.interrupted() || coordinator_.stage() == Coordinator::Stage::kEnding) return false;
  if (!interrupted_at_) interrupted_at_ = wire_.now();
  const bool can_end_well = std::ranges::any_of(groups_, &Group::ends_at_interrupt) &&
                            coordinator_.stage() >= Coordinator::Stage::kRunning;
  if (can_end_well && coordinator_.stage() == Coordinator::Stage::kRunning &&
      !std::exchange(is_stopping_, true))
    perform(coordinator_.stop(wire_.now()));
  return !(defers_interrupts_ || can_end_well) || wire_.now() - *interrupted_at_ >= kTimeToEndWell;
}

void Driver::send_notes(uint32_t id, const std::vector<Assignment>& notes) {
  for (const auto& [host, body] : notes) {
    pb::Command command;
    command.mutable_note()->set_group_id(id);
    *command.mutable_note()->mutable_body() = body;
    if (is_live(host)) wire_.send(host, command);
  }
}

void Driver::steer_groups() {
  if (coordinator_.stage() != Coordinator::Stage::kRunning) return;
  for (uint32_t id = 0; id < groups_.size(); ++id) {
    if (groups_[id].live_paths) activity_.observe(groups_[id].live_paths());
    const auto& steering = groups_[id].steering;
    if (!steering) continue;
    send_notes(id, steering->on_tick());
    activity_.relabel(steering->status());
  }
}

Outcome Driver::drive(const Actions& first, Instant not_before) {
  using Stage = Coordinator::Stage;
  const auto goes_on = [&] {
    return coordinator_.stage() != Stage::kIdle ||
           (wire_.now() < not_before && !coordinator_.has_aborted());
  };
  perform(first);
  while (goes_on()) {
    if (must_abort()) {
      interrupted_ = true;
      // Under --keep-going, hosts may have been lost before this.
      return {.faults = coordinator_.take_outcome().faults, .aborted = true};
    }
    std::optional<LinkEvent> event = wire_.next(
        coordinator_.stage() == Stage::kIdle ? std::min(wake_at_, not_before) : wake_at_);
    const Instant now = wire_.now();
    if (event) take(std::move(*event), now);
    if (now >= wake_at_ && goes_on()) {
      perform(coordinator_.on_timer(now));
      stand_in_for_lost_groups(now);
      steer_groups();
      notify(ledger_.watchers().on_activity, activity_.snapshot(coordinator_, hosts_, now));
    }
    if (streams_ && streams_->take_stop()) perform(coordinator_.stop(now));
  }
  return coordinator_.take_outcome();
}

void Driver::take(LinkEvent event, Instant now) {
  if (!event.report) {
    perform(coordinator_.on_closed(event.host, event.closed_because, now));
    return;
  }
  if (event.report->has_progress()) activity_.observe(event.host, event.report->progress(), now);
  longest_stall_ = std::max(longest_stall_, Nanos(event.report->progress().stalled_ns()));
  if (event.report->has_interval() && streams_) streams_->add(event.host, event.report->interval());
  if (const uint32_t id = event.report->note().group_id();
      event.report->has_note() && id < groups_.size() && is_live(event.host)) {
    if (const auto& steering = groups_[id].steering)
      send_notes(id, steering->on_note(event.host, event.report->note().body()));
  }
  perform(coordinator_.on_report(event.host, std::move(*event.report), now));
}

void Driver::perform(const Actions& actions) {
  for (const auto& [host, command] : actions.sends) {
    wire_.send(host, command);
    if (command.has_end() && streams_) streams_->lose(host);
  }
  for (const size_t host : actions.drops) {
    wire_.drop(host);
    if (streams_) streams_->lose(host);
  }
  wake_at_ = actions.wake_at;
}

void Driver::absorb(const Outcome& outcome) {
  for (const Fault& fault : outcome.faults) {
    const Error error = failure(fault.message).on_host(hosts_[fault.host].name);
    ledger_.report_error(fault.bad_input && outcome.aborted ? error.as_bad_input() : error);
  }
  if (outcome.aborted) throw RunAborted();
}

}  // namespace lockstep
