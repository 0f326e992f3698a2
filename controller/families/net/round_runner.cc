#include "controller/families/net/round_runner.h"
#include "controller/families/net/ramp.h"

#include <set>

namespace lockstep {
namespace {

// A lost SYN is sent again after 1 s and after 3 s.
constexpr Nanos kDialLimit = 4s;
// TCP's first time-out.
constexpr Nanos kQuietTime = 200ms;

}  // namespace

bool RoundRunner::is_one_machine(HostPair pair) const {
  return session_.welcome(pair.from).machine_id() == session_.welcome(pair.to).machine_id();
}

RoundResult RoundRunner::run(const Round& round, Nanos duration, const std::string& purpose) {
  Group phase = test_.blank_phase();
  phase.duration = duration;
  if (!purpose.empty()) phase.leave_unmeasured(purpose);
  return run(round, std::move(phase));
}

pb::PairFigure RoundRunner::run_from_port(HostPair pair, uint32_t source_port) {
  source_port_ = source_port;
  pb::PairFigure figure = run({pair}, test_.duration, "retesting a route").pairs[pair];
  source_port_ = 0;
  return figure;
}

// What an earlier flood left there would make a healthy path drop every large datagram.
void RoundRunner::await_reassembly(const RoundFlows& flows) {
  if (test_.protocol == "tcp" || test_.is_rdma() || test_.flows.front().block <= kUsualDatagram)
    return;
  std::map<size_t, pb::AwaitReassembly> queries;
  for (const auto& [number, flow] : flows)
    queries.insert({{flow.pair.from, {}}, {flow.pair.to, {}}});
  session_.ask("waiting for old IP fragments to expire", assignments_of(queries));
}

RoundResult RoundRunner::run_timetable(std::span<const Round> rounds) {
  Group phase = test_.blank_phase();
  phase.duration *= std::ssize(rounds);
  RoundResult result = run_phase(rounds, std::move(phase));
  // Each pair had one turn of the phase.
  const auto turns = static_cast<double>(rounds.size());
  result.total.set_window_s(result.total.window_s() / turns);
  for (auto& [pair, figure] : result.pairs) {
    if (figure.has_value()) (*figure.mutable_evidence())["ops_per_s"] *= turns;
  }
  return result;
}

RoundFlows RoundRunner::number_flows(std::span<const Round> rounds) {
  RoundFlows flows;
  for (uint32_t turn = 0; turn < rounds.size(); ++turn) {
    for (const HostPair pair : rounds[turn]) {
      for (const NetTest::Flow& flow : test_.flows) flows[next_flow_++] = {pair, &flow, turn};
    }
  }
  return flows;
}

Nanos RoundRunner::longest_round_trip(const RoundFlows& flows) {
  Nanos longest{0};
  for (const auto& [number, flow] : flows)
    longest = std::max(longest, Nanos(dialled_[flow.pair].round_trip_ns()));
  return longest;
}

RoundResult RoundRunner::run_phase(std::span<const Round> rounds, Group phase) {
  RoundFlows flows = number_flows(rounds);
  std::map<HostPair, std::string> unreachable = dial(flows);
  std::set<size_t> cut_off;
  for (const auto& [pair, why] : unreachable) cut_off.insert({pair.from, pair.to});
  if (ports_.unbind(cut_off)) {
    flows = number_flows(rounds);
    unreachable = dial(flows);
  }
  // One handshake may have waited for a neighbour's address, or behind the last round's traffic.
  if (Ramp::is_needed(test_, longest_round_trip(flows)) && unreachable.empty() &&
      source_port_ == 0) {
    session_.pause(100ms);
    flows = number_flows(rounds);
    unreachable = dial(flows);
  }
  for (auto& [number, flow] : flows) {
    // A watch must see the path come back.
    flow.is_unopened = test_.is_watch() && flow.kind->counted && unreachable.contains(flow.pair) &&
                       unreachable[flow.pair] != kHostLost;
  }
  std::erase_if(flows, [&](const auto& entry) {
    return unreachable.contains(entry.second.pair) && !entry.second.is_unopened;
  });
  await_reassembly(flows);

  Ramp ramp(test_, longest_round_trip(flows));
  ramp.precede(phase);
  phase.jobs = jobs_for(flows, rounds.size() > 1 ? test_.duration : 0ns);
  GroupRecord record = flows.empty() ? GroupRecord() : session_.run(phase);
  RoundResult result = read_round(phase, std::move(record), flows, ramp.measured());
  for (const auto& [pair, why] : unreachable) {
    if (!result.pairs[pair].has_value()) result.pairs[pair].set_error(why);
  }
  for (auto& [pair, figure] : result.pairs) {
    figure.set_from(name_of(pair.from));
    figure.set_to(name_of(pair.to));
    if (figure.has_value() && test_.flows.size() == 1 && dialled_[pair].has_several_routes())
      (*figure.mutable_evidence())["source_port"] = dialled_[pair].source_port();
  }
  return result;
}

std::map<HostPair, std::string> RoundRunner::dial(const RoundFlows& flows) {
  std::map<size_t, pb::DialFlows> requests;
  for (const auto& [number, flow] : flows) {
    if (!ports_.has(flow.pair.from) || !ports_.has(flow.pair.to)) continue;
    pb::DialFlows& request = requests[flow.pair.from];
    request.set_timeout_ns(kDialLimit.count());
    request.set_port_id(ports_.id());
    pb::DialFlows::Call& call = *request.add_calls() = ports_.call_to(flow.pair.to);
    call.set_flow(number);
    call.set_source_port(source_port_);
    call.set_udp(flow.kind->counted && test_.protocol == "udp");
  }
  std::map<HostPair, std::string> unreachable;
  for (const auto& [host, answer] : session_.ask("connecting pairs", assignments_of(requests))) {
    const auto outcome = unpack<pb::DialOutcome>(answer);
    for (const auto& [number, opened] : outcome.flows()) {
      if (!flows.contains(number)) continue;
      pb::DialOutcome::Flow& known = dialled_[flows.at(number).pair];
      const int64_t earlier_ns = std::exchange(known, opened).round_trip_ns();
      if (earlier_ns > 0) known.set_round_trip_ns(std::min(earlier_ns, opened.round_trip_ns()));
    }
    for (const auto& [number, why] : outcome.errors()) {
      if (flows.contains(number)) unreachable[flows.at(number).pair] = printable(why);
    }
  }
  const std::vector<size_t> live = session_.live_hosts();
  for (const auto& [number, flow] : flows) {
    if (!std::ranges::binary_search(live, flow.pair.from) ||
        !std::ranges::binary_search(live, flow.pair.to)) {
      unreachable[flow.pair] = kHostLost;
    }
  }
  return unreachable;
}

pb::NetJob RoundRunner::blank_job(size_t host) const {
  pb::NetJob job = test_.job;
  job.set_port_id(ports_.id());
  if (job.has_rdma()) *job.mutable_rdma()->mutable_port() = rdma_ports_.at(host);
  return job;
}

pb::NetJob::End RoundRunner::end_of(uint32_t number, const RoundFlow& flow, bool calls) const {
  const size_t peer = calls ? flow.pair.to : flow.pair.from;
  pb::NetJob::End end;
  end.set_flow(number);
  end.set_role(calls ? flow.kind->caller : *flow.kind->callee);
  end.set_peer(peer);
  end.set_turn(flow.turn);
  end.set_block(flow.kind->block);
  if (calls || end.role() == pb::NetJob::RDMA_STREAM) end.set_ops_per_s(flow.kind->ops_per_s);
  if (end.role() == pb::NetJob::BURST_SEND) {
    end.set_ops_per_s(1 / static_cast<double>(burst_cycle_));
    end.set_first_due_ns(Nanos(std::chrono::seconds(burst_turns_.at(flow.pair))).count());
  }
  if (!flow.kind->counted || calls != flow.kind->is_counted_by_caller()) return end;
  end.set_lane(std::to_string(peer));
  end.set_quiet_ns((kQuietTime + (2 * test_.pace_gap())).count());
  if (flow.is_unopened) *end.mutable_unanswered_call() = ports_.call_to(peer);
  // RDMA may take another path than IP does.
  if (!test_.is_rdma() && !flow.is_unopened) end.set_peer_port(ports_.call_to(peer).port());
  return end;
}

std::vector<Assignment> RoundRunner::jobs_for(const RoundFlows& flows, Nanos turn) const {
  std::map<size_t, pb::NetJob> jobs;
  for (const auto& [number, flow] : flows) {
    for (const bool calls : {true, false}) {
      if (!calls && (!flow.kind->callee || flow.is_unopened)) continue;
      const size_t host = calls ? flow.pair.from : flow.pair.to;
      if (!jobs.contains(host)) jobs[host] = blank_job(host);
      jobs[host].set_turn_ns(turn.count());
      *jobs[host].add_ends() = end_of(number, flow, calls);
    }
  }
  return assignments_of(jobs);
}

}  // namespace lockstep
