#include "tests/sim/scripted_fleet.h"

#include "controller/session/execute.h"

namespace lockstep::sim {

void ScriptedFleet::send(size_t host, const pb::Command& command) {
  pb::Report reply;
  if (command.has_hello()) {
    introduce(host, *reply.mutable_welcome());
  } else if (command.has_ping()) {
    reply.mutable_pong()->set_token(command.ping().token());
    reply.mutable_pong()->set_now_at_ns(to_ns(now_));
  } else if (command.has_query()) {
    *reply.mutable_answer() = answer(host, command.query());
  } else if (command.has_prepare()) {
    agents[host].prepared.push_back(command.prepare());
    reply.mutable_ready();
  } else if (command.has_start()) {
    started_at_ = instant_from_ns(command.start().start_at_ns());
    index_ = 0;
    running_[host] = false;
  } else if (command.has_stop()) {
    if (running_.contains(host)) running_[host] = true;
  } else if (command.has_collect()) {
    for (const pb::Group& group : agents[host].prepared.back().groups())
      complete(group, *reply.mutable_records()->add_groups() = record());
  } else if (command.has_end()) {
    running_.erase(host);
    reply.mutable_ended();
  }
  if (reply.kind_case() != pb::Report::KIND_NOT_SET) events_.push_back({host, std::move(reply)});
}

std::optional<LinkEvent> ScriptedFleet::next(Instant deadline) {
  if (events_.empty() && !running_.empty()) end_interval();
  if (events_.empty()) {
    now_ = std::max(now_, deadline);
    return std::nullopt;
  }
  LinkEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void ScriptedFleet::end_interval() {
  const Nanos step(agents[running_.begin()->first].prepared.back().interval_ns());
  ran_for_ = step * (index_ + 1);
  now_ = started_at_ + ran_for_;
  std::erase_if(running_, [&](const auto& entry) {
    const auto& [host, stopping] = entry;
    const auto& groups = agents[host].prepared.back().groups();
    const bool last = stopping || ran_for_ >= Nanos(groups[0].duration_ns());
    for (const pb::Group& group : groups) {
      pb::Interval& interval = *events_.emplace_back(host).report.emplace().mutable_interval();
      interval.set_group_id(group.id());
      interval.set_index(index_);
      interval.set_length_ns(step.count());
      interval.set_last(last);
      pb::Interval::Work& work = *interval.add_work();
      work.set_ops(kOpsPerSecond * step / 1s);
      work.set_bytes(work.ops() * kBlock);
      work.set_latency_scale(1);
      work.mutable_latency()->set_max(longest(host, index_).count());
      work.mutable_latency()->add_buckets(Histogram::bucket_of(work.latency().max()));
      work.mutable_latency()->add_counts(1);
    }
    events_.emplace_back(host).report.emplace().mutable_progress();
    if (last) events_.emplace_back(host).report.emplace().mutable_stopped();
    return last;
  });
  on_interval(index_++);
}

pb::Record ScriptedFleet::record() const {
  pb::Record own;
  pb::Track& track = *own.add_lanes()->add_tracks();
  track.set_start_at_ns(to_ns(started_at_));
  track.set_end_at_ns(to_ns(started_at_ + ran_for_));
  track.add_log_ns(ran_for_.count());
  track.add_log_ops(kOpsPerSecond * ran_for_ / 1s);
  track.add_log_bytes(track.log_ops(0) * kBlock);
  return own;
}

std::vector<HostSpec> simulated_hosts(size_t count) {
  std::vector<HostSpec> hosts;
  while (hosts.size() < count) hosts.push_back({.name = "h" + std::to_string(hosts.size())});
  return hosts;
}

pb::Result result_of(lockstep::Wire& wire, const std::vector<HostSpec>& hosts, const Agenda& agenda,
                     Timing timing, const Watchers& watchers) {
  pb::Result result;
  Ledger ledger(result, hosts, watchers);
  Driver driver(wire, hosts, timing, ledger);
  const bool whole = run_agenda(agenda, driver);
  driver.end();
  ledger.close(!whole && wire.interrupted(), 0ns);
  return result;
}

}  // namespace lockstep::sim
