#include "controller/families/net/net_step.h"

#include <fmt/format.h>

#include "controller/families/net/diagnosis.h"
#include "controller/families/net/mesh_total.h"
#include "controller/families/net/net_findings.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"

namespace lockstep {
namespace {

constexpr size_t kMostPairErrors = 10;

void report_unreachable(Session& session, const pb::Measurement& measurement) {
  size_t count = 0;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    // A lost host has its own error.
    if (pair.has_value() || pair.error() == kHostLost || ++count > kMostPairErrors) continue;
    session.report_error(
        failure(fmt::format("{}: {} -> {} is unreachable ({}); check the firewall, the route and "
                            "the MTU, or choose --network or --data-ports",
                            measurement.test(), pair.from(), pair.to(), pair.error()))
            .on_host(pair.from()));
  }
  if (count <= kMostPairErrors) return;
  session.report_error(failure(fmt::format("{}: {} more pairs are unreachable; --json lists them",
                                           measurement.test(), count - kMostPairErrors)));
}

// The survivors' sum is not the total, nor is their median the fleet's.
void withhold_partial_headline(const Session& session, const NetTest& test,
                               const std::vector<size_t>& hosts, pb::Measurement& measurement) {
  std::vector<size_t> lost;
  std::ranges::set_difference(hosts, session.live_hosts(), std::back_inserter(lost));
  measurement.clear_lost_hosts();
  for (const size_t host : lost) measurement.add_lost_hosts(session.hosts()[host].name);
  const bool is_sum = test.is_bandwidth() && test.pattern != "mesh";
  const bool whole = std::ranges::all_of(measurement.pairs(), &pb::PairFigure::has_value);
  if (lost.empty() && (whole || !is_sum)) return;
  measurement.clear_value();
  measurement.clear_value_error();
  measurement.clear_rates();
  measurement.clear_ops_per_s();
}

pb::Measurement measure_pairs(Session& session, RoundRunner& runner) {
  const NetTest& test = runner.test();
  const std::vector<size_t> hosts = session.live_hosts(test.clients);
  if (hosts.size() < 2) throw failure("fewer than two hosts are left for the network test");
  const bool is_mesh = test.pattern == "mesh";
  const std::vector<Round> rounds =
      schedule_rounds(test.pattern, hosts, test.both_ways, test.sample);
  PairFigures pairs;
  MeshTotal mesh;
  pb::Measurement measurement;
  for (const Round& round : rounds) {
    if (test.warmup > 0ns) runner.run(round, test.warmup, "warm-up");
    RoundResult result = runner.run(round, test.duration);
    if (is_mesh) mesh.add(result);
    measurement = std::move(result.total);
    pairs.merge(result.pairs);
  }
  if (is_mesh) measurement = mesh.finish(test.blank_phase(), pairs);
  // A round counts only the hosts that timed something in it.
  (*measurement.mutable_params())["clients"].set_number_value(static_cast<double>(hosts.size()));
  if (test.pattern == "bisect" && hosts.size() % 2 == 1) {
    measurement.add_notes(runner.name_of(hosts.back()) + " has no partner, and took no part");
  }
  diagnose_pairs(runner, rounds, pairs, measurement);
  for (auto& [pair, figure] : pairs) *measurement.add_pairs() = std::move(figure);
  withhold_partial_headline(session, test, hosts, measurement);
  const bool one_machine = std::ranges::all_of(
      hosts, [&](size_t host) { return runner.is_one_machine({hosts.front(), host}); });
  weigh_net_evidence(test, one_machine, measurement);
  report_unreachable(session, measurement);
  return measurement;
}

}  // namespace

void run_net_step(Session& session, const NetTest& test, const Settings& point) {
  RoundRunner runner(session, test);
  publish_repeated(session, point, [&](const Emit& emit) { emit(measure_pairs(session, runner)); });
}

}  // namespace lockstep
