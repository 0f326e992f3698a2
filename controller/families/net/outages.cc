#include "controller/families/net/outages.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/text.h"
#include "controller/analysis/findings.h"
#include "controller/families/net/stretches.h"

namespace lockstep {
namespace {

constexpr Nanos kShortestOutage = 500ms;
// With no probe to say otherwise, a shorter silence may be two time-outs in a row.
constexpr Nanos kShortestUnprobedOutage = 1s;
constexpr Nanos kShortestStuckFlow = 2s;
constexpr Nanos kShortestPause = 1s;

TimeStretches silences_in(const pb::FlowReport& report, pb::Silence::Kind kind,
                          const ClockMap& clock) {
  TimeStretches stretches;
  for (const pb::Silence& silence : report.silences()) {
    if (silence.kind() != kind) continue;
    stretches.push_back({clock.to_common(instant_from_ns(silence.from_at_ns())),
                         clock.to_common(instant_from_ns(silence.to_at_ns())), silence.unending()});
  }
  return stretches;
}

Instant first_start_of(const GroupRecord& record) {
  Instant first = Instant::max();
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        first = std::min(first, host.clock.to_common(instant_from_ns(track.start_at_ns())));
      }
    }
  }
  return first;
}

// How long a healthy flow of the pair goes without hearing anything.
Nanos exchange_time(const NetTest& test, const pb::PairFigure& figure) {
  if (!test.is_rdma() || !test.is_bandwidth()) return from_seconds(figure.latency_ns().p50() / 1e9);
  // Nothing is seen of a message until all of it has crossed, beside those of the other queues.
  const size_t at_once = test.flows.size() * test.job.rdma().queue_pairs();
  const auto bytes = static_cast<double>(test.flows.front().block * at_once);
  return test.is_paced() || figure.value() <= 0 ? 0ns : from_seconds(bytes / figure.value());
}

}  // namespace

// A pair is silent while all of its streams are.
struct Outages::PairSilences {
  std::optional<TimeStretches> path;
  std::optional<TimeStretches> flow;
  TimeStretches absences;
  bool probes_cross = false;

  void add_counter(const pb::FlowReport& report, const ClockMap& clock) {
    for (const auto& [so_far, kind] :
         {std::pair(&path, pb::Silence::PATH), std::pair(&flow, pb::Silence::FLOW)}) {
      const TimeStretches own = silences_in(report, kind, clock);
      *so_far = *so_far ? common_stretches(**so_far, own) : own;
    }
    probes_cross = probes_cross || report.probes_cross();
  }
};

void Outages::add(const RoundResult& round) {
  std::map<size_t, const ClockMap*> clocks;
  for (const HostRecord& host : round.record.hosts) clocks[host.host] = &host.clock;
  std::map<HostPair, PairSilences> by_pair;
  for (const auto& [number, flow] : round.flows) {
    if (!flow.kind->counted || round.pairs.at(flow.pair).error() == kHostLost) continue;
    measured_.insert(flow.pair);
    PairSilences& silences = by_pair[flow.pair];
    for (const bool calls : {true, false}) {
      const size_t host = calls ? flow.pair.from : flow.pair.to;
      if (!clocks.contains(host)) continue;
      const FlowReports& both = round.reports.at(number);
      const pb::FlowReport& report = calls ? both.caller : both.callee;
      std::ranges::copy(silences_in(report, pb::Silence::ABSENCE, *clocks[host]),
                        std::back_inserter(silences.absences));
      if (calls == flow.kind->is_counted_by_caller()) silences.add_counter(report, *clocks[host]);
    }
  }
  const Instant began_at = first_start_of(round.record);
  for (const auto& [pair, silences] : by_pair) {
    if (!silences.path) continue;
    judge(pair, silences, exchange_time(runner_.test(), round.pairs.at(pair)), began_at);
  }
}

void Outages::judge(HostPair pair, const PairSilences& silences, Nanos round_trip,
                    Instant began_at) {
  const Nanos usual = (2 * runner_.test().pace_gap()) + (3 * round_trip);
  const auto unexcused = [&](const TimeStretch& silence) {
    return silence.length() - covered_length(silence, silences.absences) - usual;
  };
  const auto episode = [&](const TimeStretch& silence) {
    return Episode{pair, began_at, silence.from, silence.to, silence.unending};
  };
  TimeStretches dead;
  for (const TimeStretch& silence : *silences.path) {
    const bool exact =
        silences.probes_cross || silence.unending || runner_.test().protocol == "udp";
    if (unexcused(silence) < (exact ? kShortestOutage : kShortestUnprobedOutage)) continue;
    dead.push_back(silence);
    dead_paths_.push_back(episode(silence));
  }
  for (const TimeStretch& silence : *silences.flow) {
    if (covered_length(silence, dead) > 0ns) continue;
    if (unexcused(silence) >= kShortestStuckFlow) {
      stuck_flows_.push_back(episode(silence));
    } else if (covered_length(silence, silences.absences) >= kShortestPause) {
      pauses_.push_back(episode(silence));
    }
  }
}

void Outages::excuse(const std::set<HostPair>& pairs) {
  const auto is_excused = [&](const Episode& episode) { return pairs.contains(episode.pair); };
  // What drops large packets lets probes through, so a dead path is another matter.
  std::erase_if(stuck_flows_, is_excused);
  std::erase_if(pauses_, is_excused);
}

void Outages::forget(HostPair pair) {
  excuse({pair});
  std::erase_if(dead_paths_, [&](const Episode& episode) { return episode.pair == pair; });
}

std::set<HostPair> Outages::pairs() const {
  std::set<HostPair> struck;
  for (const std::vector<Episode>* episodes : {&dead_paths_, &stuck_flows_}) {
    for (const Episode& episode : *episodes) struck.insert(episode.pair);
  }
  return struck;
}

void Outages::report(PairFigures& pairs, pb::Measurement& measurement) const {
  for (const std::vector<Episode>* episodes : {&dead_paths_, &stuck_flows_}) {
    for (const Episode& episode : *episodes) {
      auto& evidence = *pairs[episode.pair].mutable_evidence();
      const double at_s = std::max(0.0, to_seconds(episode.from - episode.round_began_at));
      evidence["outage_at_s"] =
          evidence["outages"]++ == 0 ? at_s : std::min(at_s, evidence["outage_at_s"]);
      evidence["outage_s"] += to_seconds(episode.to - episode.from);
    }
  }
  const auto report_all = [&](const std::vector<Episode>& episodes, Cause cause) {
    const auto outcome = [](const Episode& typical) {
      return Facts{{"outcome", typical.unending ? "did not recover" : "then recovered"}};
    };
    report_incidents(gather_incidents(runner_, episodes, measured_, kShortestOutage), cause,
                     outcome, measurement);
  };
  report_all(dead_paths_, "path-dead");
  report_all(stuck_flows_,
             runner_.test().is_crowded() ? Cause("flow-crowded-out") : Cause("flow-dead"));
  if (!has_finding(measurement, "stalled")) report_all(pauses_, "agent-paused");
}

}  // namespace lockstep
