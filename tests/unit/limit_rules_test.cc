// The limits that no rig here can plant.
#include "controller/analysis/limit_rules.h"

#include "agent/probes/gauges.h"
#include "agent/probes/mountstats.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

NamedLimit limit_from(const Signals& client, const Signals& server = {}) {
  pb::Measurement figure;
  figure.set_test("disk.read");
  figure.set_unit("B/s");
  std::array<pb::Record, 2> records;
  records[0].mutable_signals()->insert(client.begin(), client.end());
  records[1].mutable_signals()->insert(server.begin(), server.end());
  return limit_in({figure, pb::HostFigure(), HostSignals(records[0]),
                   server.empty() ? std::nullopt : std::optional(HostSignals(records[1]))});
}

TEST(LimitRules, ACounterAtItsCeilingIsNamedAndOneBelowItIsNot) {
  EXPECT_EQ(limit_from({{"allowance_exceeded_per_s", 5000}}).code, "network");
  EXPECT_EQ(limit_from({{"allowance_exceeded_per_s", 3}}).code, "unknown");
  EXPECT_EQ(limit_from({{"softirq_core_share", 0.97}, {"machine_cpu_share", 0.1}}).code,
            "client-cpu");
  EXPECT_EQ(limit_from({{"softirq_core_share", 0.5}}).code, "unknown");
  EXPECT_EQ(limit_from({}, {{"machine_cpu_share", 0.98}}).code, "server-cpu");
  // A virtual link may carry more than it claims.
  EXPECT_EQ(limit_from({{"link_share", 2.5}}).code, "unknown");
}

TEST(LimitRules, FlashThatIsBusyWithOneSmallRequestIsNotCalledFull) {
  Signals flash = {{"device_busy_share", 0.99},
                   {"device_queue", 1},
                   {"device_request_bytes", 4096},
                   {"device_request_ns", 80e3}};
  EXPECT_EQ(limit_from(flash).code, "unknown");
  flash["device_queue"] = 32;
  EXPECT_EQ(limit_from(flash).code, "device");
}

TEST(LimitRules, ThreadsThatAllWaitForAFullDiskAreNotTooFew) {
  const Signals full = {
      {"nfsd_threads", 16}, {"nfsd_busy_share", 1}, {"device_busy_share", 1}, {"device_queue", 16}};
  EXPECT_EQ(limit_from({}, full).code, "server-disk");
  EXPECT_EQ(limit_from({}, {{"nfsd_threads", 16}, {"nfsd_busy_share", 1}}).code, "server");
}

TEST(LimitRules, SlotsAreBlamedOnlyWhereThePathTakesTheTime) {
  Signals mount = {
      {"round_trip_ns", 20e6}, {"rpc_call_ns", 21e6}, {"session_slots", 64}, {"rpc_in_flight", 63}};
  EXPECT_THAT(limit_from(mount).remedy, testing::HasSubstr("max_session_slots"));
  mount["round_trip_ns"] = 0.1e6;
  EXPECT_EQ(limit_from(mount).code, "unknown");
}

TEST(Mountstats, GivesTheQueueAndTheBacklog) {
  const auto stats =
      parse_mountstats(
          "device s:/e mounted on /m with fstype nfs statvers=1.1\n"
          "\txprt:\ttcp 787 1 2 0 0 26 25 0 30 9 2 0 0\n\txprt:\ttcp 788 1 2 0 0 4 4 0 4 1 2 0 0\n"
          "\t        READ: 16 16 0 1792 16779264 70 110 190 0\n",
          "/m")
          .value_or(MountStats());
  EXPECT_EQ(stats.sends, 30);
  EXPECT_EQ(stats.backlog, 10);
  EXPECT_EQ(stats.procedures.at("READ").queue_ms, 70);
  EXPECT_EQ(stats.procedures.at("READ").execute_ms, 190);
}

}  // namespace
}  // namespace lockstep
