#include "controller/families/net/net_step.h"

#include <fmt/format.h>

#include "controller/analysis/findings.h"
#include "controller/families/net/diagnosis.h"
#include "controller/families/net/interface_use.h"
#include "controller/families/net/link_rates.h"
#include "controller/families/net/mesh_total.h"
#include "controller/families/net/mtu.h"
#include "controller/families/net/net_findings.h"
#include "controller/families/net/outages.h"
#include "controller/families/net/rails.h"
#include "controller/families/net/routes.h"
#include "controller/families/net/watch.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"

namespace lockstep {
namespace {

constexpr size_t kMostPairErrors = 10;
// That one host calls in one phase.
constexpr size_t kMostTimetabledFlows = 64;
// A long path, or a host that is late to start, can leave a shorter round with no traffic.
constexpr Nanos kLeastTimeToJudgeAPath = 500ms;

std::string describe_failure(const NetTest& test, const pb::PairFigure& pair) {
  if (pair.evidence().contains("too_large")) return "could not be measured: " + pair.error();
  if (pair.evidence().contains("reassembly_full"))
    return "carried nothing, since lost fragments filled the receiver's memory for joining them; "
           "lower --block to fit the MTU";
  if (pair.evidence().contains("outage_s"))
    return fmt::format("failed ({}); check that path", pair.error());
  // Its TCP connection was made, and so its queue pairs have had their say.
  const bool over_rdma = test.is_rdma() && !pair.evidence().empty();
  return fmt::format(
      "is unreachable ({}); {}", pair.error(),
      over_rdma ? "check that the two are on one fabric, or choose --rdma-device or --network"
                : "check the firewall, the route and the MTU, or choose --network or --data-ports");
}

void report_failed_pairs(const RoundRunner& runner, pb::Measurement& measurement) {
  Session& session = runner.session();
  const NetTest& test = runner.test();
  const auto is_unexplained = [](const pb::PairFigure& pair) {
    return !pair.has_value() && pair.error() != kHostLost &&
           std::ranges::none_of(std::array{"too_large", "outage_s", "reassembly_full"},
                                [&](const char* cause) { return pair.evidence().contains(cause); });
  };
  for (const SharedPart& part : parts_shared_by(runner, measurement, is_unexplained)) {
    if (!part.is_of_links)
      add_finding(measurement, "paths-unreachable",
                  {{"subject", part.subject}, {"count", static_cast<double>(part.pairs.size())}},
                  part.hosts);
  }
  size_t count = 0;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    // A lost host has its own error.
    if (pair.has_value() || pair.error() == kHostLost || ++count > kMostPairErrors) continue;
    session.report_error(failure(fmt::format("{}: {} -> {} {}", measurement.test(), pair.from(),
                                             pair.to(), describe_failure(test, pair)))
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
  measurement.clear_limit();
  measurement.clear_ops_per_s();
}

std::vector<Round> rounds_of(const NetTest& test, const std::vector<size_t>& hosts) {
  if (hosts.size() < 2) throw failure("fewer than two hosts are left for the network test");
  return schedule_rounds(test.pattern, hosts, test.both_ways, test.sample);
}

RoundResult play_round(RoundRunner& runner, const Round& round, std::set<std::string>& repeated) {
  RoundResult result = runner.run(round, runner.test().duration);
  if (runner.test().duration >= kLeastTimeToJudgeAPath) return result;
  bool is_silent = false;
  for (const auto& [pair, figure] : result.pairs) {
    if (figure.error() != kNoTraffic) continue;
    repeated.insert(runner.name_of(pair));
    is_silent = true;
  }
  if (!is_silent) return result;
  return runner.run(round, kLeastTimeToJudgeAPath);
}

// Hands over each result, and returns the pairs that had to be measured again.
std::set<std::string> play_rounds(RoundRunner& runner, std::span<const Round> rounds,
                                  const std::function<void(RoundResult)>& take) {
  const NetTest& test = runner.test();
  std::set<std::string> repeated;
  if (!test.has_timetable) {
    for (const Round& round : rounds) {
      // Streams warm up on the connections that are then measured.
      if (test.warmup > 0ns && !test.is_bandwidth()) runner.run(round, test.warmup, "warm-up");
      take(play_round(runner, round, repeated));
    }
    return repeated;
  }
  const size_t most_turns = std::max<size_t>(kMostTimetabledFlows / test.flows.size(), 1);
  while (!rounds.empty()) {
    const std::span<const Round> turns = rounds.first(std::min(rounds.size(), most_turns));
    rounds = rounds.subspan(turns.size());
    RoundResult result = runner.run_timetable(turns);
    // A turn cannot wait for a long path, as a round of its own does.
    std::vector<Round> unanswered(turns.begin(), turns.end());
    for (Round& round : unanswered) {
      std::erase_if(round, [&](HostPair pair) { return result.pairs[pair].error() != kNoTraffic; });
      for (const HostPair pair : round) repeated.insert(runner.name_of(pair));
    }
    take(std::move(result));
    for (const Round& round : unanswered) {
      if (!round.empty()) take(play_round(runner, round, repeated));
    }
  }
  return repeated;
}

pb::Measurement measure_pairs(RoundRunner& runner, const std::vector<size_t>& hosts) {
  Session& session = runner.session();
  const NetTest& test = runner.test();
  const bool is_mesh = test.pattern == "mesh";
  const std::vector<Round> rounds = rounds_of(test, hosts);
  PairFigures pairs;
  MeshTotal mesh;
  Outages outages(runner);
  InterfaceUse interfaces(runner);
  pb::Measurement measurement;
  const std::set<std::string> repeated = play_rounds(runner, rounds, [&](RoundResult result) {
    if (is_mesh) mesh.add(result);
    outages.add(result);
    interfaces.add(result);
    measurement = std::move(result.total);
    for (auto& [pair, figure] : result.pairs) pairs[pair] = std::move(figure);
  });
  if (is_mesh) measurement = mesh.finish(test.blank_phase(), pairs);
  if (!repeated.empty()) {
    measurement.add_notes("No answer came in their turn, so they had another: " +
                          name_some({repeated.begin(), repeated.end()}));
  }
  // A round counts only the hosts that timed something in it.
  (*measurement.mutable_params())["clients"].set_number_value(static_cast<double>(hosts.size()));
  if (test.pattern == "bisect" && hosts.size() % 2 == 1) {
    measurement.add_notes(runner.name_of(hosts.back()) + " has no partner, and took no part");
  }
  // It was only load beside another test, and its last rounds may have been cut short.
  if (session.is_muted()) return measurement;
  std::set<HostPair> explained = find_black_holes(runner, pairs, outages.pairs(), measurement);
  outages.excuse(explained);
  for (const auto& [pair, figure] : pairs) {
    if (!figure.evidence().contains("reassembly_full")) continue;
    outages.forget(pair);
    explained.insert(pair);
  }
  outages.report(pairs, measurement);
  explained.merge(outages.pairs());
  interfaces.report(measurement);
  diagnose_pairs(runner, rounds, pairs, explained, measurement);
  find_lossy_routes(runner, measurement);
  for (auto& [pair, figure] : pairs) *measurement.add_pairs() = std::move(figure);
  withhold_partial_headline(session, test, hosts, measurement);
  const bool one_machine = std::ranges::all_of(
      hosts, [&](size_t host) { return runner.is_one_machine({hosts.front(), host}); });
  weigh_net_evidence(runner, one_machine, measurement);
  if (test.in_survey && test.is_bandwidth())
    find_slow_training(session.result(), hosts, measurement);
  report_failed_pairs(runner, measurement);
  return measurement;
}

void run_mtu_test(RoundRunner& runner, const Emit& emit) {
  Session& session = runner.session();
  const NetTest& test = runner.test();
  const std::vector<size_t> hosts = session.live_hosts(test.clients);
  pb::Measurement measurement = measure_mtu(runner, all_at_once(rounds_of(test, hosts)));
  withhold_partial_headline(session, test, hosts, measurement);
  // The rest of a survey needs only TCP.
  if (test.in_survey && !std::ranges::all_of(measurement.pairs(), &pb::PairFigure::has_value)) {
    session.note("Packet sizes were not probed between every pair; open the data port to UDP");
    if (!measurement.has_value()) return;
  } else {
    report_failed_pairs(runner, measurement);
  }
  emit(std::move(measurement));
}

pb::Measurement run_watch(RoundRunner& runner) {
  Session& session = runner.session();
  const NetTest& test = runner.test();
  const std::vector<size_t> hosts = session.live_hosts(test.clients);
  pb::Measurement measurement = watch_pairs(runner, all_at_once(rounds_of(test, hosts)));
  withhold_partial_headline(session, test, hosts, measurement);
  weigh_net_evidence(runner, false, measurement);
  if (!session.is_muted()) report_failed_pairs(runner, measurement);
  return measurement;
}

// Gives the hosts that are on it.
std::vector<size_t> use_rail(RoundRunner& runner, const Rail& rail) {
  std::vector<size_t> hosts = runner.session().live_hosts(runner.test().clients);
  std::erase_if(hosts, [&](size_t host) { return !rail.ports.contains(host); });
  runner.use_rdma_ports(rail.ports);
  return hosts;
}

// Some servers have ports that lead only to a switch inside them.
void drop_rails_to_nowhere(RoundRunner& runner, std::vector<Rail>& rails) {
  if (rails.size() < 2 || !runner.test().rdma_ports.devices().empty()) return;
  std::vector<Rail> working;
  std::vector<std::string> isolated;
  for (const Rail& rail : rails) {
    const Round ring = all_at_once(schedule_rounds("ring", use_rail(runner, rail), false, 0));
    const PairFigures pairs = runner.run(ring, 50ms, "trying rail " + rail.name).pairs;
    const bool connects = std::ranges::any_of(pairs, [](const auto& entry) {
      return entry.second.has_value() || entry.second.error() == kNoTraffic ||
             entry.second.evidence().contains("too_large");
    });
    connects ? working.push_back(rail) : isolated.push_back(rail.name);
  }
  if (working.empty() || isolated.empty()) return;
  rails = working;
  runner.session().note(
      fmt::format("No two hosts are connected by {}, so that was not measured. To require it, name "
                  "it in --rdma-device.",
                  name_some(isolated)));
}

void run_rails(RoundRunner& runner, const std::vector<Rail>& rails, const Emit& emit) {
  for (const Rail& rail : rails) {
    pb::Measurement measurement = measure_pairs(runner, use_rail(runner, rail));
    if (rails.size() > 1) (*measurement.mutable_params())["rail"].set_string_value(rail.name);
    describe_rail(runner.session(), runner.test(), rail, measurement);
    emit(std::move(measurement));
  }
}

}  // namespace

void run_net_step(Session& session, const NetTest& test, const Settings& point) {
  std::vector<Rail> rails = test.is_rdma() ? find_rails(session, test) : std::vector<Rail>();
  RoundRunner runner(session, test);
  drop_rails_to_nowhere(runner, rails);
  publish_repeated(session, point, [&](const Emit& emit) {
    if (test.is_rdma()) {
      run_rails(runner, rails, emit);
    } else if (test.name == "mtu") {
      run_mtu_test(runner, emit);
    } else if (test.is_watch()) {
      emit(run_watch(runner));
    } else {
      emit(measure_pairs(runner, session.live_hosts(test.clients)));
    }
  });
  runner.ports().close();
}

}  // namespace lockstep
