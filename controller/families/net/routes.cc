#include "controller/families/net/routes.h"

#include <algorithm>
#include <cmath>

#include "common/random.h"
#include "controller/analysis/findings.h"
#include "controller/families/net/culprits.h"

namespace lockstep {
namespace {

// For each host, as a sender and as a receiver.
constexpr size_t kMostPeersWithProbedRoutes = 6;
constexpr double kLeastLostAgain = 6;
// Loss that every port shares is uneven too, but not by this much.
constexpr double kTellingLossRatio = 8;

struct LossyRoute {
  uint32_t port = 0;
  double lost_share = 0;
  double bad_ports = 0;
  double ports = 0;
};

std::optional<LossyRoute> judge_sources(const pb::RouteOutcome::Path& path) {
  using Source = pb::RouteOutcome::Source;
  std::vector<Source> again;
  std::ranges::copy_if(path.sources(), std::back_inserter(again),
                       [](const Source& source) { return source.sent_again() > 0; });
  if (again.empty()) return std::nullopt;
  // The first probes chose the suspect, so only the second are evidence against it.
  const Source& worst = *std::ranges::max_element(again, {}, &Source::first_lost);
  double others_lost = 0;
  double others = 0;
  for (const Source& source : again) {
    if (2 * source.first_lost() >= worst.first_lost()) continue;
    others_lost += source.lost_again();
    ++others;
  }
  if (others == 0 || worst.lost_again() <
                         std::max(kLeastLostAgain, kTellingLossRatio * (others_lost + 1) / others))
    return std::nullopt;
  const auto bad = std::ranges::count_if(path.sources(), [&](const Source& source) {
    return source.first_lost() > 0 && 8 * source.first_lost() >= worst.first_lost();
  });
  return LossyRoute{worst.port(), static_cast<double>(worst.lost_again()) / worst.sent_again(),
                    static_cast<double>(bad), static_cast<double>(path.sources_size())};
}

std::set<HostPair> pairs_to_probe(const RoundRunner& runner) {
  std::vector<HostPair> routed;
  for (const auto& [pair, flow] : runner.dialled()) {
    if (flow.has_several_routes()) routed.push_back(pair);
  }
  // Scattered, so that a host's peers are not all in one rack.
  std::ranges::sort(routed, {},
                    [](HostPair pair) { return mix_bits((pair.from << 32) + pair.to + 1); });
  std::map<size_t, size_t> sent;
  std::map<size_t, size_t> received;
  std::set<HostPair> chosen;
  for (const HostPair pair : routed) {
    if (std::max(sent[pair.from], received[pair.to]) == kMostPeersWithProbedRoutes) continue;
    ++sent[pair.from];
    ++received[pair.to];
    chosen.insert(pair);
  }
  return chosen;
}

}  // namespace

void find_lossy_routes(RoundRunner& runner, pb::Measurement& measurement) {
  const std::set<HostPair> probed = pairs_to_probe(runner);
  if (probed.empty() || runner.test().is_rdma()) return;
  std::map<size_t, pb::ProbeRoutes> requests;
  for (const HostPair pair : probed) {
    pb::ProbeRoutes& request = requests[pair.from];
    request.set_port_id(runner.ports().id());
    request.set_patience_ns(
        std::max(request.patience_ns(),
                 Nanos(400ms).count() + (2 * runner.dialled().at(pair).round_trip_ns())));
    (*request.add_calls() = runner.ports().call_to(pair.to)).set_flow(pair.to);
  }
  std::map<HostPair, LossyRoute> routes;
  std::set<HostPair> lossy;
  for (const auto& [host, answer] :
       runner.session().ask("trying other source ports", assignments_of(requests))) {
    const auto outcome = unpack<pb::RouteOutcome>(answer);
    for (const auto& [peer, path] : outcome.paths()) {
      const std::optional<LossyRoute> route = judge_sources(path);
      if (!route || !probed.contains({host, peer})) continue;
      routes[{host, peer}] = *route;
      lossy.insert({host, peer});
    }
  }
  (*measurement.mutable_evidence())["pairs_with_routes_probed"] =
      static_cast<double>(probed.size());
  for (const SharedPart& part : shared_parts(runner.session().hosts(), probed, lossy)) {
    const HostPair first = *part.pairs.begin();
    const LossyRoute& route = routes.at(first);
    add_finding(measurement, "lossy-route",
                {{"subject", part.subject},
                 {"bad", route.bad_ports},
                 {"ports", route.ports},
                 {"lost_percent", 100 * route.lost_share},
                 {"port", static_cast<double>(route.port)},
                 {"sender", runner.name_of(first)}},
                part.hosts);
  }
}

}  // namespace lockstep
