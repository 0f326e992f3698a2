#include <fmt/format.h>

#include "controller/analysis/measure.h"
#include "tests/sim/cluster.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

constexpr Patience kShortPatience = {.silence = 10s, .stall = 15s};

Group phase_for_all(size_t hosts, Nanos duration = 0s, bool stonewall = true) {
  Group phase{.test = "model", .duration = duration, .stonewall = stonewall};
  for (size_t host = 0; host < hosts; ++host) phase.jobs.push_back({.host = host});
  return phase;
}

Group any_phase(World& world, size_t hosts) {
  const Nanos duration = world.one_in(3) ? world.between(300ms, 2s) : 0ns;
  return phase_for_all(hosts, duration, !world.one_in(4));
}

// From one rack to a link between continents.
Nanos any_delay(World& world) { return Nanos(50us) * (1 << world.below(12)); }

pb::Measurement measured(const Group& phase, const Outcome& outcome) {
  GroupRecord record;
  for (const auto& [host, reply] : outcome.replies) {
    record.hosts.push_back(
        {.host = host, .clock = outcome.clocks.at(host), .record = reply.records().groups(0)});
  }
  for (const Fault& fault : outcome.faults) record.lost_hosts.push_back(std::to_string(fault.host));
  return measure(phase, record);
}

// What an observer with one perfect clock saw, in a phase that every agent completed.
struct Truth {
  Instant last_ready = Instant::min();
  Instant first_start = Instant::max();
  Instant last_start = Instant::min();
  Instant first_stop = Instant::max();
  Instant last_stop = Instant::min();
  Instant first_collect = Instant::max();
  double bytes_per_s_together = 0;
};

Truth truth_about(Cluster& cluster) {
  Truth truth;
  for (size_t host = 0; host < cluster.size(); ++host) {
    const auto& history = cluster.agent(host).history();
    truth.last_ready = std::max(truth.last_ready, history.ready_at.value());
    truth.first_start = std::min(truth.first_start, history.started_at.value());
    truth.last_start = std::max(truth.last_start, history.started_at.value());
    truth.first_stop = std::min(truth.first_stop, history.stopped_at.value());
    truth.last_stop = std::max(truth.last_stop, history.stopped_at.value());
    truth.first_collect = std::min(truth.first_collect, history.told_to_collect_at.value());
  }
  const double each = ModelAgent::kBlockBytes / to_seconds(truth.first_stop - truth.last_start);
  for (size_t host = 0; host < cluster.size(); ++host) {
    for (const Instant at : cluster.agent(host).history().completions) {
      if (at > truth.last_start && at <= truth.first_stop) truth.bytes_per_s_together += each;
    }
  }
  return truth;
}

void expect_a_true_report(Cluster& cluster, const pb::Measurement& reported) {
  const Truth truth = truth_about(cluster);
  const Nanos clock_error = from_seconds(reported.clock_error_ns() / 1e9);
  // A probe can't know how far a clock will have drifted by the start.
  const Nanos drift = (cluster.named_start() - truth.last_ready) / 5000;
  EXPECT_GE(truth.first_start, truth.last_ready);
  EXPECT_GE(truth.first_start, cluster.named_start() - clock_error - drift);
  EXPECT_GE(truth.first_collect, truth.last_stop);
  EXPECT_NEAR(reported.start_skew_ns(), to_seconds(truth.last_start - truth.first_start) * 1e9,
              2 * reported.clock_error_ns());
  ASSERT_EQ(reported.headline(), "together");
  ASSERT_TRUE(reported.has_value_error());
  EXPECT_NEAR(reported.value(), truth.bytes_per_s_together, reported.value_error());
}

TEST(Simulation, NobodyStartsEarlyAndTheTrueRateLiesWithinTheReportedError) {
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World world(seed);
    const size_t hosts = 1 + world.below(12);
    Cluster cluster(world, hosts, kShortPatience, any_delay(world));
    ASSERT_EQ(cluster.greet().replies.size(), hosts);
    for (int turn = 0; turn < 2; ++turn) {
      const Group phase = any_phase(world, hosts);
      const Outcome outcome = cluster.run(phase);
      ASSERT_EQ(outcome.replies.size(), hosts);
      expect_a_true_report(cluster, measured(phase, outcome));
    }
    EXPECT_EQ(cluster.end().replies.size(), hosts);
  }
}

// Returns the hosts that were blamed.
std::set<size_t> run_to_the_end(World& world, Cluster& cluster) {
  std::set<size_t> blamed;
  const auto blame = [&](const Outcome& outcome) {
    for (const Fault& fault : outcome.faults) blamed.insert(fault.host);
    return outcome.aborted;
  };
  bool aborted = blame(cluster.greet());
  for (int turn = 0; turn < 2 && !aborted; ++turn) {
    const Group phase = any_phase(world, cluster.size());
    const Outcome outcome = cluster.run(phase);
    aborted = blame(outcome);
    if (aborted) break;
    EXPECT_EQ(outcome.replies.size() + blamed.size(), cluster.size());
    EXPECT_EQ(measured(phase, outcome).has_value(), outcome.faults.empty());
  }
  blame(cluster.end());
  return blamed;
}

TEST(Simulation, EveryRunEndsAndBlamesOnlyHostsThatFailed) {
  std::set<Mishap> detected;
  for (uint64_t seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World world(seed);
    Patience patience = kShortPatience;
    patience.keep_going = world.one_in(2);
    const size_t hosts = 1 + world.below(8);
    Cluster cluster(world, hosts, patience, any_delay(world));
    for (uint64_t victims = 1 + world.below(3); victims > 0; --victims) {
      const auto mishap = static_cast<Mishap>(1 + world.below(5));
      cluster.agent(world.below(hosts)).doom(mishap, world.below(35));
    }
    std::set<size_t> blamed;
    ASSERT_NO_THROW(blamed = run_to_the_end(world, cluster));
    for (const size_t host : blamed) detected.insert(cluster.agent(host).suffered());
    EXPECT_FALSE(detected.contains(Mishap::kNone));
    for (size_t host = 0; host < hosts; ++host) {
      // Either way, its files are removed.
      EXPECT_TRUE(cluster.agent(host).was_told_to_end() || cluster.was_dropped(host));
    }
  }
  EXPECT_EQ(detected.size(), 5);
}

TEST(Simulation, APartitionThatTakesSeveralHostsIsWaitedForOnce) {
  World world(3);
  Cluster cluster(world, 6, kShortPatience, 1ms);
  cluster.greet();
  for (size_t host = 0; host < 3; ++host) cluster.agent(host).doom(Mishap::kFreeze, 0);
  const Instant cut_at = world.now();
  EXPECT_TRUE(cluster.run(phase_for_all(6)).aborted);
  EXPECT_EQ(cluster.end().replies.size(), 3);
  EXPECT_LT(world.now() - cut_at, kShortPatience.silence + 2s);
}

TEST(Simulation, TheStonewallStopsSlowerHosts) {
  const auto tail_of_phase = [](bool stonewall) {
    World world(1);
    Cluster cluster(world, 16, kShortPatience, 100us);
    cluster.greet();
    cluster.run(phase_for_all(16, 0s, stonewall));
    const Truth truth = truth_about(cluster);
    return truth.last_stop - truth.first_stop;
  };
  EXPECT_LT(tail_of_phase(true), tail_of_phase(false) / 2);
}

TEST(Simulation, AControllerThatWasSuspendedBlamesNobody) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    World world(seed);
    Cluster cluster(world, 4, kShortPatience, 1ms);
    cluster.greet();
    world.after(world.between(0s, 1s),
                [&] { cluster.suspend_controller_until(world.now() + 40s); });
    EXPECT_EQ(cluster.run(phase_for_all(4)).replies.size(), 4) << "seed " << seed;
  }
}

// tests/bench/scale compares the times that these take.
class SimulationOfAFleet : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(, SimulationOfAFleet, testing::Values(1000, 10'000),
                         testing::PrintToStringParamName());

TEST_P(SimulationOfAFleet, StartsTogetherForAFewMessagesEach) {
  const size_t hosts = GetParam();
  World world(7);
  Cluster cluster(world, hosts, {}, 400us);
  ASSERT_EQ(cluster.greet().replies.size(), hosts);
  const Group phase = phase_for_all(hosts);
  const Outcome outcome = cluster.run(phase);
  ASSERT_EQ(outcome.replies.size(), hosts);
  expect_a_true_report(cluster, measured(phase, outcome));
  const Truth truth = truth_about(cluster);
  EXPECT_LT(truth.last_start - truth.first_start, 10ms);
  EXPECT_LT(truth.first_start - truth.last_ready, 3s);
  EXPECT_EQ(cluster.end().replies.size(), hosts);
  EXPECT_LT(cluster.commands_sent(), 70 * hosts);
}

}  // namespace
}  // namespace lockstep::sim
