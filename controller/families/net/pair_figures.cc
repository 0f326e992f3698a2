#include "controller/families/net/pair_figures.h"

#include "controller/analysis/measure.h"
#include "controller/analysis/trace.h"

namespace lockstep {
namespace {

void add_to_evidence(EvidenceMap& evidence, const std::string& name, double value) {
  evidence[name] += value;
}

void raise_evidence(EvidenceMap& evidence, const std::string& name, double value) {
  evidence[name] = std::max(evidence[name], value);
}

void add_datagram_evidence(EvidenceMap& evidence, const FlowReports& reports, bool is_stream) {
  const pb::FlowReport& counter = is_stream ? reports.callee : reports.caller;
  const uint64_t expected = counter.fell_silent() ? reports.caller.sent() : counter.expected();
  add_to_evidence(evidence, "datagrams", static_cast<double>(expected));
  evidence["lost_datagrams"] +=
      static_cast<double>(expected - std::min(expected, counter.received()));
  if (!is_stream) return;
  add_to_evidence(evidence, "socket_drops", static_cast<double>(counter.socket_drops()));
  add_to_evidence(evidence, "reordered_datagrams", static_cast<double>(counter.reordered()));
  raise_evidence(evidence, "jitter_ns", counter.jitter_ns());
}

void add_flow_evidence(pb::PairFigure& figure, const NetTest::Flow& kind,
                       const FlowReports& reports) {
  using Job = pb::NetJob;
  EvidenceMap& evidence = *figure.mutable_evidence();
  add_to_evidence(evidence, "sender_cpu_share", reports.caller.cpu_share());
  add_to_evidence(evidence, "receiver_cpu_share", reports.callee.cpu_share());
  for (const pb::FlowReport* end : {&reports.caller, &reports.callee}) {
    raise_evidence(evidence, "busiest_worker_share", end->busy_share());
    // When one end fails, all that the other sees is that it has gone.
    if (!end->error().empty() && (figure.error().empty() || figure.error().ends_with("hung up"))) {
      figure.set_error(printable(end->error()));
    }
    if (end->too_large()) evidence["too_large"] = 1;
    if (end->reassembly_full()) evidence["reassembly_full"] = 1;
  }
  if (!kind.counted) return;
  if (kind.caller == Job::TCP_SEND) {
    add_to_evidence(evidence, "segments", static_cast<double>(reports.caller.segments()));
    add_to_evidence(evidence, "retransmits", static_cast<double>(reports.caller.retransmits()));
  } else if (kind.caller == Job::CONNECT) {
    raise_evidence(evidence, "teardown_ns", reports.caller.teardown_ns());
  } else if (kind.caller == Job::UDP_SEND || kind.caller == Job::UDP_PING ||
             kind.caller == Job::ICMP_PING || kind.caller == Job::UDP_WATCH) {
    add_datagram_evidence(evidence, reports, kind.caller == Job::UDP_SEND);
  }
}

void add_pair_evidence(RoundResult& result, const RoundFlows& flows) {
  std::map<uint32_t, FlowReports>& reports = result.reports;
  for (const HostRecord& host : result.record.hosts) {
    const auto detail = unpack<pb::NetDetail>(host.record.detail());
    result.traffic[host.host].assign(detail.interfaces().begin(), detail.interfaces().end());
    for (const pb::FlowReport& end : detail.ends()) {
      if (!flows.contains(end.flow())) continue;
      FlowReports& both = reports[end.flow()];
      (flows.at(end.flow()).pair.from == host.host ? both.caller : both.callee) = end;
    }
  }
  for (const auto& [number, flow] : flows) {
    add_flow_evidence(result.pairs[flow.pair], *flow.kind, reports[number]);
  }
}

// A lane is named after the peer.
void add_pair_values(RoundResult& result, double ramp_s) {
  const bool is_latency = result.total.unit() == "ns";
  std::map<std::pair<size_t, std::string>, const pb::Lane*> lanes;
  for (const HostRecord& host : result.record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) lanes[{host.host, lane.name()}] = &lane;
  }
  const std::vector<Trace> traces = traces_of(result.record, std::nullopt);
  std::map<const pb::Track*, const Trace*> trace_of;
  for (const Trace& trace : traces) trace_of[&trace.track()] = &trace;
  const double window_s = result.total.window_s();
  const double from_s =
      result.total.headline() == "together" ? result.total.timeline().last_start_s() : ramp_s;

  for (auto& [pair, figure] : result.pairs) {
    const auto lane = result.flows.begin()->second.kind->is_counted_by_caller()
                          ? lanes.find({pair.from, std::to_string(pair.to)})
                          : lanes.find({pair.to, std::to_string(pair.from)});
    if (lane == lanes.end()) continue;
    Histogram latency;
    latency.merge(lane->second->latency());
    if (latency.count() > 0) {
      *figure.mutable_latency_ns() = summarise_latency(latency);
      figure.set_value(figure.latency_ns().p50());
    }
    for (const pb::Track& track : lane->second->tracks()) {
      if (!trace_of.contains(&track)) continue;
      const Trace& trace = *trace_of[&track];
      (*figure.mutable_evidence())["ops_per_s"] +=
          trace.total(Trace::Counting::kOps) / std::max(trace.seconds(), 1e-9);
      if (is_latency) continue;
      if (ramp_s > 0) {
        (*figure.mutable_evidence())["ramp_s"] = ramp_s;
        (*figure.mutable_evidence())["ramp_bytes_per_s"] +=
            trace.between(0, ramp_s, Trace::Counting::kBytes) / ramp_s;
      }
      figure.set_value(
          figure.value() +
          (trace.between(from_s, from_s + window_s, Trace::Counting::kBytes) / window_s));
    }
  }
}

}  // namespace

RoundResult read_round(const Group& phase, GroupRecord record, const RoundFlows& flows,
                       std::optional<Stretch> after_ramp) {
  RoundResult result{.record = std::move(record), .flows = flows};
  if (after_ramp) {
    // A test beside it may have ended the round early.
    for (const Trace& trace : traces_of(result.record, std::nullopt))
      after_ramp->to_s = std::min(after_ramp->to_s, trace.end_s());
    if (after_ramp->to_s <= after_ramp->from_s) after_ramp.reset();
  }
  result.total = measure(phase, result.record, {.steady = after_ramp});
  add_pair_evidence(result, flows);
  add_pair_values(result, after_ramp ? after_ramp->from_s : 0);
  for (auto& [pair, figure] : result.pairs) {
    add_loss_shares(*figure.mutable_evidence());
    const auto is_member = [ends = pair](const HostRecord& host) {
      return host.host == ends.from || host.host == ends.to;
    };
    const bool serves_alone = !flows.begin()->second.kind->callee;
    if (!result.record.lost_hosts.empty() &&
        std::ranges::count_if(result.record.hosts, is_member) < (serves_alone ? 1 : 2)) {
      figure.set_error(kHostLost);
    } else if (figure.error().empty() && figure.value() <= 0) {
      figure.set_error(kNoTraffic);
    }
    if (!figure.error().empty()) figure.clear_value();
  }
  return result;
}

void add_loss_shares(EvidenceMap& evidence) {
  if (const double segments = evidence_in(evidence, "segments"); segments > 0) {
    raise_evidence(evidence, "retransmit_share", evidence_in(evidence, "retransmits") / segments);
  }
  if (const double datagrams = evidence_in(evidence, "datagrams"); datagrams > 0) {
    const double lost = evidence_in(evidence, "lost_datagrams");
    raise_evidence(evidence, "loss_share", lost / datagrams);
    raise_evidence(evidence, "path_loss_share",
                   (lost - evidence_in(evidence, "socket_drops")) / datagrams);
  }
}

}  // namespace lockstep
