#include "controller/storage/source.h"

#include "agent/core/shared_headway.h"
#include "agent/probes/block_device.h"
#include "agent/probes/ports.h"
#include "controller/report/exact.h"
#include "controller/report/proof.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kMoved = 1e9;
using CounterValues = std::map<std::string, double>;

// A figure of 100 MB/s by one host, with these counters.
pb::Measurement judged(const FileWork& work, const CounterValues& counters, bool network = false,
                       uint64_t page_bytes = 4096,
                       const std::string& observed_disks = "the target's", int copies = 1) {
  pb::Measurement figure;
  figure.set_value(kMoved / 10);
  figure.set_bytes(kMoved);
  figure.set_ops(1000);
  figure.set_ops_per_s(100);
  figure.mutable_latency_ns()->set_p50(1e7);
  figure.mutable_evidence()->insert(counters.begin(), counters.end());
  pb::HostFigure& host = *figure.add_hosts();
  *host.mutable_evidence() = figure.evidence();
  host.add_workers()->set_bytes(kMoved);
  host.mutable_workers(0)->set_ops(1000);
  GroupRecord record;
  record.hosts.emplace_back().record.mutable_signals()->insert(counters.begin(), counters.end());
  TargetSurvey targets;
  targets.facts[0].set_file_system("any");
  targets.facts[0].set_page_bytes(page_bytes);
  targets.facts[0].mutable_mount()->set_network(network);
  targets.facts[0].set_has_hidden_cache(network);
  (*figure.mutable_method())["observed_disks"] = observed_disks;
  if (copies > 1) (*figure.mutable_method())["observed_copies"] = std::to_string(copies);
  judge_source(figure, record, work, targets);
  return figure;
}

std::string verdict_on(const FileWork& work, const CounterValues& counters, bool network = false) {
  const pb::Measurement figure = judged(work, counters, network);
  std::string text = figure.source();
  for (const std::string& code : finding_codes(figure)) text += " " + code;
  return text;
}

TEST(Source, TheMachinesCountersRefuteButNeverProve) {
  const FileWork reads{.read_bytes = kMoved};
  const FileWork writes{.written_bytes = kMoved};
  EXPECT_EQ(verdict_on(reads, {{"machine_read_bytes", kMoved}}), "unproven");
  EXPECT_EQ(verdict_on(reads, {{"machine_read_bytes", kMoved / 10}}), "memory cached");
  EXPECT_EQ(verdict_on(writes, {{"machine_written_bytes", 0}}), "memory unflushed");
  EXPECT_EQ(verdict_on(writes, {}), "unproven");
  EXPECT_EQ(verdict_on({.written_bytes = kMoved, .unique_share = 0.1},
                       {{"machine_written_bytes", kMoved / 10}}),
            "unproven");
}

TEST(Source, AnotherProgramsWritesDoNotProveUnflushedOnes) {
  const FileWork work{.written_bytes = kMoved, .unflushed = true};
  const auto verdict_with = [&](double unwritten) {
    return verdict_on(work, {{"device_written_bytes", kMoved}, {"unwritten_bytes", unwritten}});
  };
  EXPECT_EQ(verdict_with(kMoved), "unproven unflushed");
  EXPECT_EQ(verdict_with(kMoved / 50), "device");
  EXPECT_EQ(verdict_on(work, {{"device_written_bytes", kMoved}}), "unproven unflushed");
}

TEST(Source, EachScatteredReadNeedsAPageOfItsOwn) {
  FileWork work{.read_bytes = kMoved, .scattered_reads = kMoved / 512};
  EXPECT_EQ(verdict_on(work, {{"device_read_bytes", kMoved}}), "memory cached");
  work.direct = true;
  EXPECT_EQ(verdict_on(work, {{"device_read_bytes", kMoved}}), "device");
}

TEST(Source, APageIsAsLargeAsTheClientSays) {
  const FileWork work{.read_bytes = kMoved, .scattered_reads = kMoved / 4096};
  EXPECT_EQ(judged(work, {{"device_read_bytes", kMoved}}).source(), "device");
  EXPECT_EQ(judged(work, {{"device_read_bytes", kMoved}}, false, 65536).source(), "memory");
}

TEST(Source, AnObserverJudgesTheServersDisks) {
  const auto reads = [](double disks, bool on_purpose) {
    return verdict_on({.read_bytes = kMoved, .server_warm = on_purpose},
                      {{"server_read_bytes", kMoved}, {"observed_disk_read_bytes", disks}}, true);
  };
  EXPECT_EQ(reads(kMoved, false), "server-disk");
  EXPECT_EQ(reads(kMoved / 2, false), "server server-cached");
  EXPECT_EQ(reads(0, true), "server");
  EXPECT_EQ(
      verdict_on({.written_bytes = kMoved},
                 {{"server_written_bytes", kMoved}, {"observed_disk_written_bytes", 0}}, true),
      "server server-cached");
}

TEST(Source, OnlyTheTargetsOwnDisksProveAndAMirrorCountsOnce) {
  const CounterValues read = {{"server_read_bytes", kMoved}, {"observed_disk_read_bytes", kMoved}};
  EXPECT_EQ(judged({.read_bytes = kMoved}, read, true, 4096, "all").source(), "server");
  const CounterValues wrote = {{"server_written_bytes", kMoved},
                               {"observed_disk_written_bytes", kMoved}};
  const pb::Measurement mirrored =
      judged({.written_bytes = kMoved}, wrote, true, 4096, "the target's", 2);
  EXPECT_EQ(mirrored.source(), "server");
  EXPECT_EQ(mirrored.cached_share().high(), 0.5);
}

TEST(Source, ASharedCounterProvesNothingOfASmallUser) {
  EXPECT_GT(bounds_of_counter(95, 100, {.traffic_multiple = 20}).high, 0.99);
  EXPECT_EQ(bounds_of_counter(95, 100, {.traffic_multiple = 20}).low, 0);
  EXPECT_LT(bounds_of_counter(100, 100, {.traffic_multiple = 2}).high, 0.1);
}

TEST(Ports, ABondAndItsVlanCountOnceAndEveryKindOfAdapterCounts) {
  const TemporaryDirectory classes;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(
        std::filesystem::path(classes.path() + "/" + name).parent_path());
    classes.write(name, text);
  };
  // Only the loopback is sure to be among the machine's real counters.
  write("net/lo/lower_eth0", "");
  const uint64_t others = read_all_port_totals(classes.path()).received_bytes;
  EXPECT_LE(others + read_port_totals("lo").value().received_bytes / 2,
            read_all_port_totals("/none").received_bytes);
  write("cxi/cxi0/device/telemetry/hni_sts_rx_ok_octets", "2000000000000000@17.5");
  write("infiniband/irdma0/ports/1/hw_counters/ip4InOctets", "1000000000000000");
  EXPECT_EQ(read_all_port_totals(classes.path()).received_bytes / 1'000'000'000'000'000, 3);
}

TEST(Source, APodsOwnPortIsNotTheOneThatCarriesItsMounts) {
  const TemporaryDirectory classes;
  const std::filesystem::path ports = std::filesystem::path(classes.path()) / "net";
  std::filesystem::create_directories(ports / "net1/device/physfn");
  EXPECT_NE(ports_in_sight(classes.path()), PortsInSight::kHardware);
  std::filesystem::create_directories(ports / "ens1/device");
  EXPECT_EQ(ports_in_sight(classes.path()), PortsInSight::kHardware);
}

TEST(Source, OtherTrafficIsNamedWithItsShare) {
  const FileWork reads{.read_bytes = kMoved};
  const pb::Measurement shared =
      judged(reads, {{"device_read_bytes", kMoved}, {"disk_users_read_bytes", 2 * kMoved}});
  EXPECT_THAT(finding_codes(shared), ElementsAre("contended"));
  EXPECT_DOUBLE_EQ(shared.evidence().at("other_traffic_share"), 0.5);
  for (const char* counter : {"link_users_read_bytes", "observed_nfsd_read_bytes"}) {
    EXPECT_EQ(verdict_on(reads, {{"server_read_bytes", kMoved}, {counter, 2 * kMoved}}, true),
              "server contended");
  }
  EXPECT_EQ(
      verdict_on(reads, {{"server_read_bytes", 2 * kMoved}, {"mount_users_read_bytes", 2 * kMoved}},
                 true),
      "server contended");
}

TEST(Source, ReadaheadAndJournalsAreOurOwn) {
  EXPECT_EQ(verdict_on({.read_bytes = kMoved},
                       {{"device_read_bytes", 3 * kMoved}, {"disk_users_read_bytes", 3 * kMoved}}),
            "device");
  EXPECT_EQ(
      verdict_on({.written_bytes = kMoved, .flushes = kMoved / 4096},
                 {{"device_written_bytes", 5 * kMoved}, {"disk_users_written_bytes", 5 * kMoved}}),
      "device");
}

TEST(Source, TheClosingSentenceNamesWhatIsOpen) {
  pb::Result result;
  EXPECT_THAT(describe_proof(result), IsEmpty());
  for (const auto& [test, source] :
       {std::pair{"disk.write", "server-disk"}, {"disk.read", "server"}}) {
    pb::Measurement& figure = *result.add_results();
    figure.set_test(test);
    figure.set_source(source);
  }
  EXPECT_THAT(describe_proof(result),
              testing::HasSubstr("In disk.read, the work reached the server, which may"));
}

class FakeSysBlock : public testing::Test {
 protected:
  std::filesystem::path add(const std::string& name, int reads, const char* iostats = "1") {
    std::filesystem::create_directories(all_.path() + "/" + name + "/queue");
    all_.write(name + "/stat", std::to_string(reads) + " 0 8 0 0 0 0 0 0 0 0\n");
    all_.write(name + "/queue/iostats", iostats);
    return all_.path() + "/" + name;
  }
  TemporaryDirectory all_;
};

TEST_F(FakeSysBlock, AMultipathHeadIsCountedByItsPaths) {
  const auto head = add("nvme0n1", 0);
  const auto active = add("nvme0c0n1", 5);
  const auto standby = add("nvme0c1n1", 0);
  add("nvme0c0n11", 5);
  EXPECT_THAT(counting_devices(head, all_.path()), ElementsAre(active, standby));
  EXPECT_EQ(machine_disks(all_.path()).value().size(), 3U);
}

TEST_F(FakeSysBlock, ADeviceThatKeepsNoCountProvesAndRefutesNothing) {
  EXPECT_THAT(counting_devices(add("sda", 5, "0"), all_.path()), IsEmpty());
  EXPECT_FALSE(machine_disks(all_.path()));
}

// For how long a silence is excused, with the device always busy and this much to flush.
Nanos excused_for(uint64_t written, uint64_t drained_a_second) {
  uint64_t activity = 0;
  uint64_t own = 0;
  uint64_t backlog = written;
  SharedHeadway headway;
  headway.watch("target", {.activity = [&] { return ++activity; },
                           .written_bytes = [&] { return own; },
                           .backlog_bytes = [&] { return backlog; }});
  own = written;
  const Instant quiet_since = monotonic_now();
  headway.excuses(quiet_since, quiet_since);
  Nanos silence = 1s;
  for (; silence < 10h; silence += 1s) {
    backlog -= std::min(backlog, drained_a_second);
    if (!headway.excuses(quiet_since, quiet_since + silence)) break;
  }
  return silence;
}

TEST(SharedHeadway, ABusyDeviceExcusesAWorkerOnlyWhileItsWorkCouldTake) {
  EXPECT_EQ(excused_for(0, 0), 5s);
  EXPECT_EQ(excused_for(40 * kMiB, 0), 15s);
  EXPECT_GE(excused_for(1000 * kMiB, kMiB), 1000s);
}

}  // namespace
}  // namespace lockstep
