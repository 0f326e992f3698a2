#include <algorithm>
#include <numeric>

#include "controller/analysis/concurrent_groups.h"
#include "controller/analysis/interval_merger.h"
#include "controller/analysis/measure.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

pb::Interval interval_with(uint64_t index, const std::vector<uint64_t>& latencies, Nanos length,
                           bool last) {
  Histogram histogram;
  for (const uint64_t latency : latencies) histogram.add(latency);
  pb::Interval interval;
  interval.set_index(index);
  interval.set_length_ns(length.count());
  interval.set_last(last);
  pb::Interval::Work& work = *interval.add_work();
  work.set_ops(latencies.size());
  work.set_latency_scale(1);
  *work.mutable_latency() = histogram.to_proto();
  return interval;
}

Group group_of_hosts(size_t hosts) {
  Group group{.unit = Unit::kOpsPerSecond};
  for (size_t host = 0; host < hosts; ++host) group.jobs.push_back({host});
  return group;
}

RC_GTEST_PROP(Intervals, AreMergedByBucketInWhateverOrderHostsReport, ()) {
  constexpr size_t kHosts = 3;
  constexpr size_t kIntervals = 4;
  std::vector<IntervalRow> rows;
  IntervalMerger merger(
      group_of_hosts(kHosts), 1s, [&](const IntervalRow& row) { rows.push_back(row); }, false);
  std::vector<std::vector<uint64_t>> all(kIntervals);
  std::vector<size_t> sent(kHosts);
  for (size_t left = kHosts * kIntervals; left > 0; --left) {
    size_t host = *rc::gen::inRange<size_t>(0, kHosts);
    while (sent[host] == kIntervals) host = (host + 1) % kHosts;
    const size_t index = sent[host]++;
    const auto latencies = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<uint64_t>>(rc::gen::inRange<uint64_t>(1, 1'000'000'000)));
    all[index].insert(all[index].end(), latencies.begin(), latencies.end());
    merger.add(host, interval_with(index, latencies, 1s, index + 1 == kIntervals));
    RC_ASSERT(rows.size() == std::ranges::min(sent));
  }
  for (size_t index = 0; index < kIntervals; ++index) {
    std::ranges::sort(all[index]);
    const auto median = static_cast<double>(all[index][(all[index].size() - 1) / 2]);
    RC_ASSERT(rows[index].figures.ops_per_s == static_cast<double>(all[index].size()));
    RC_ASSERT(rows[index].figures.max_ns == static_cast<double>(all[index].back()));
    RC_ASSERT(std::abs(rows[index].figures.p50_ns - median) <= median / 100);
  }
}

TEST(Intervals, AHostThatEndsEarlyDoesNotSwellTheRate) {
  std::vector<double> rates;
  IntervalMerger merger(
      group_of_hosts(2), 1s,
      [&](const IntervalRow& row) { rates.push_back(row.figures.ops_per_s); }, false);
  merger.add(0, interval_with(0, std::vector<uint64_t>(10, 1), 100ms, true));
  merger.add(1, interval_with(0, std::vector<uint64_t>(100, 1), 1s, false));
  merger.add(1, interval_with(1, std::vector<uint64_t>(50, 1), 500ms, true));
  EXPECT_THAT(rates, testing::ElementsAre(110, 100));
}

TEST(Intervals, ASilentHostIsWaitedForOnlySoLong) {
  size_t lacking = 0;
  IntervalMerger merger(
      group_of_hosts(2), 1s, [&](const IntervalRow& row) { lacking += row.of_survivors ? 1 : 0; },
      false);
  for (uint64_t index = 0; index < IntervalMerger::kMostOpen + 5; ++index)
    merger.add(0, interval_with(index, {1}, 1s, false));
  EXPECT_EQ(lacking, 5);
}

RC_GTEST_PROP(Intervals, ThinningLosesNoWorkAndNoSpike, ()) {
  const auto count = *rc::gen::resize(100, rc::gen::inRange(1, 5000));
  const auto spike = *rc::gen::resize(100, rc::gen::inRange(0, count));
  BoundedSeries kept(1s, false);
  for (int index = 0; index < count; ++index) {
    kept.add(index == spike ? IntervalFigures{.ops_per_s = 1, .p99_ns = 900}
                            : IntervalFigures{.ops_per_s = 50, .p99_ns = 2},
             1s);
  }
  const pb::Series series = kept.to_proto();
  const int point = spike / static_cast<int>(series.step_s());
  RC_ASSERT(series.p99_ns_size() <= 512 && series.end_s() == count);
  RC_ASSERT(series.p99_ns(point) == 900 && series.least_rate(point) == 1);
  RC_ASSERT(std::ranges::count(series.p99_ns(), 900) == 1);
  double ops = 0;
  for (int place = 0; place < series.ops_per_s_size(); ++place) {
    ops += series.ops_per_s(place) *
           std::min(series.step_s(), series.end_s() - (place * series.step_s()));
  }
  RC_ASSERT(std::abs(ops - ((50.0 * count) - 49)) < 0.1);
}

// On a device that supplied 500 bytes.
GroupRecord reader_beside_others(uint64_t bytes, const std::string& machine) {
  GroupRecord record{.hosts = {{.machine_id = machine}}};
  pb::Record& own = record.hosts[0].record;
  own.add_lanes();
  own.set_read_bytes(bytes);
  pb::Counter& counter = *own.add_counters();
  counter.set_name("device_read_bytes");
  counter.set_scope("sda");
  counter.set_value(500);
  return record;
}

std::vector<double> parts_beside_others(const std::vector<Group>& groups,
                                        std::vector<GroupRecord> records) {
  share_counters(groups, records);
  std::vector<double> parts(records.size());
  std::ranges::transform(records, parts.begin(), [](const GroupRecord& record) {
    return record.hosts[0].record.counters(0).value();
  });
  return parts;
}

TEST(ConcurrentGroups, ALateAgentIsCreditedWithWhatItsMachineMovedBeforeIt) {
  // Each agent moved 500 bytes, and the second began when the first had moved 300.
  const auto counted = [](const std::string& scope, const std::string& second_machine) {
    std::vector<GroupRecord> records = {reader_beside_others(500, "a")};
    auto& hosts = records[0].hosts;
    hosts.push_back(reader_beside_others(500, second_machine).hosts[0]);
    for (HostRecord& host : hosts) host.record.mutable_counters(0)->set_scope(scope);
    hosts[0].record.mutable_counters(0)->set_before(9000);
    hosts[1].record.mutable_counters(0)->set_before(9300);
    hosts[1].record.mutable_counters(0)->set_value(700);
    share_counters(std::vector<Group>(1), records);
    return std::vector{hosts[0].record.counters(0).value(), hosts[1].record.counters(0).value()};
  };
  EXPECT_EQ(counted("device sda", "a"), (std::vector<double>{500, 1000}));
  EXPECT_EQ(counted("mount 52", "a"), (std::vector<double>{500, 1000}));
  EXPECT_EQ(counted("device sda", "b"), (std::vector<double>{500, 700}));
  EXPECT_EQ(counted("link eth0", "a"), (std::vector<double>{500, 700}));
}

TEST(Measure, AHostKeepsItsOwnMethodOnlyWhereTheHostsDiffer) {
  GroupRecord record;
  for (const char* disk : {"sda", "nvme0n1", "sda"}) {
    auto& method = *record.hosts.emplace_back().record.mutable_method();
    method["disk"] = disk;
    method["clock"] = "tsc";
  }
  const pb::Measurement figure = measure(Group(), record);
  EXPECT_EQ(figure.method().at("disk"), "sda | nvme0n1");
  EXPECT_EQ(figure.method().at("clock"), "tsc");
  EXPECT_EQ(figure.hosts(1).method().at("disk"), "nvme0n1");
  EXPECT_EQ(figure.hosts(2).method().at("disk"), "sda");
  EXPECT_FALSE(figure.hosts(0).method().contains("clock"));
}

TEST(ConcurrentGroups, GroupsDivideASharedCounterByWhatTheyMoved) {
  EXPECT_THAT(parts_beside_others(std::vector<Group>(3),
                                  {reader_beside_others(200, "a"), reader_beside_others(800, "a"),
                                   reader_beside_others(300, "b")}),
              testing::ElementsAre(100, 400, 500));
}

TEST(ConcurrentGroups, AWarmGroupGetsOnlyWhatTheColdOnesLeave) {
  std::vector<Group> groups(2);
  groups[1].params.set("cache", std::string("warm"));
  EXPECT_THAT(
      parts_beside_others(groups, {reader_beside_others(480, "a"), reader_beside_others(900, "a")}),
      testing::ElementsAre(480, 20));
}

TEST(Histogram, TheMeanSurvivesASumPast64Bits) {
  constexpr uint64_t kHour = Nanos(1h).count();
  Histogram doubled;
  doubled.add(kHour);
  for (int times = 0; times < 30; ++times) doubled.merge(doubled.to_proto());
  EXPECT_EQ(doubled.mean(), kHour);
}

}  // namespace
}  // namespace lockstep
