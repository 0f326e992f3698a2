#include "agent/workloads/net/route_probe.h"

#include <algorithm>
#include <array>
#include <list>
#include <thread>

#include "agent/workloads/net/greeting.h"
#include "agent/workloads/net/prober.h"

namespace lockstep {
namespace {

// With eight equal-cost routes, this many source ports miss a given route about 1 time in 70.
constexpr int kSourcePorts = 32;
constexpr uint32_t kFirstProbes = 60;
constexpr uint32_t kProbesAgain = 500;
// This many of the worst source ports are tried again, and as many of the best to compare.
constexpr size_t kPortsTriedAgain = 3;
constexpr int kMostProbedPeers = 64;

struct SourcePort {
  Prober prober;
  pb::RouteOutcome::Source& report;
  uint32_t answered = 0;
};

// Sends that many probes from each, and counts the answers.
void probe_from(const std::vector<SourcePort*>& ports, uint32_t probes, Nanos gap, Nanos patience,
                RunContext& context) {
  const auto collect = [&] {
    for (SourcePort* port : ports) {
      while (const auto stamp = port->prober.receive()) port->answered += *stamp == probes ? 1 : 0;
    }
    context.show_life();
  };
  std::array<char, kProbeBytes> room{};
  for (SourcePort* port : ports) port->answered = 0;
  for (uint32_t probe = 0; probe < probes && !ports.empty(); ++probe) {
    for (SourcePort* port : ports) port->prober.send(probes, room);
    std::this_thread::sleep_for(gap);
    collect();
  }
  const auto is_waiting = [&](const SourcePort* port) { return port->answered < probes; };
  for (const Instant until = monotonic_now() + patience;
       monotonic_now() < until && std::ranges::any_of(ports, is_waiting); collect())
    std::this_thread::sleep_for(5ms);
}

// The worst and the best of one peer's, unless they are alike.
void choose_ports_to_retry(std::vector<SourcePort*> own, std::vector<SourcePort*>& chosen) {
  std::ranges::stable_sort(own, {}, &SourcePort::answered);
  if (own.empty() || own.front()->answered == own.back()->answered) return;
  for (size_t place = 0; place < kPortsTriedAgain; ++place) {
    if (own[place]->answered < kFirstProbes) chosen.push_back(own[place]);
    chosen.push_back(own[own.size() - 1 - place]);
  }
}

}  // namespace

pb::RouteOutcome probe_routes(const pb::ProbeRoutes& request, const DataPort& port,
                              RunContext& context) {
  if (request.calls_size() > kMostProbedPeers) throw bad_input("too many routes to probe at once");
  const Nanos patience = std::clamp<Nanos>(Nanos(request.patience_ns()), 0s, 10s);
  pb::RouteOutcome outcome;
  std::list<SourcePort> sockets;
  std::vector<SourcePort*> all;
  for (const pb::DialFlows::Call& call : request.calls()) {
    for (const SocketAddress& address : SocketAddress::resolve(call.address())) {
      std::vector<Prober> probers;
      try {
        while (probers.size() < kSourcePorts)
          probers.emplace_back(port, address.with_port(call.port()), call.host());
      } catch (const Error&) {
        // Another of its addresses may have a route.
        continue;
      }
      for (Prober& prober : probers) {
        pb::RouteOutcome::Source& report = *(*outcome.mutable_paths())[call.flow()].add_sources();
        report.set_port(SocketAddress::local_of(prober.socket()).port());
        all.push_back(&sockets.emplace_back(SourcePort{std::move(prober), report}));
      }
      break;
    }
  }
  probe_from(all, kFirstProbes, 8ms, patience, context);
  for (SourcePort* source : all)
    source->report.set_first_lost(kFirstProbes - std::min(kFirstProbes, source->answered));
  std::vector<SourcePort*> again;
  for (auto first = all.begin(); first != all.end(); first += kSourcePorts)
    choose_ports_to_retry({first, first + kSourcePorts}, again);
  probe_from(again, kProbesAgain, 2ms, patience, context);
  for (SourcePort* source : again) {
    source->report.set_sent_again(kProbesAgain);
    source->report.set_lost_again(kProbesAgain - std::min(kProbesAgain, source->answered));
  }
  return outcome;
}

}  // namespace lockstep
