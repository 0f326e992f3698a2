#include <array>
#include <numeric>
#include <set>

#include "agent/data/operation_source.h"
#include "agent/workloads/disk/account.h"
#include "common/text.h"
#include "controller/analysis/steady.h"
#include "controller/frontends/fio/translate.h"
#include "controller/run/expand_plan.h"
#include "controller/storage/file_names.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

pb::PlanSpec fio_plan(const std::string& flags) {
  const fio::Invocation call = fio::read_command_line(split_words(flags), {});
  return fio::translate(fio::list_jobs(call), call);
}

std::string fio_option(const std::string& flags, const std::string& name) {
  const pb::PlanSpec plan = fio_plan("--name=j --size=1g " + flags);
  expand_plan(plan);
  return plan.tests(0).options().contains(name) ? plan.tests(0).options().at(name) : "";
}

TEST(Fio, ReadsItsOwnUnits) {
  EXPECT_EQ(fio::read_integer("1MiB"), 1'000'000);
  EXPECT_EQ(fio::read_integer("1Mi"), 1'048'576);
  EXPECT_EQ(fio::read_integer("4KB"), 4096);
  EXPECT_EQ(fio::read_integer("4k", fio::KiloBase::kDecimal), 4000);
  EXPECT_EQ(fio::read_integer("(2^10*3)"), 3072);
  EXPECT_EQ(fio::read_time("2m"), 2min);
  EXPECT_EQ(fio::read_time("(500*2)"), 1ms);
}

TEST(Fio, TranslatesWhatIsEasyToGetWrong) {
  EXPECT_EQ(fio_option("--iodepth=8", "depth"), "");
  EXPECT_EQ(fio_option("--rw=rw --rwmixread=10 --rwmixwrite=30", "read-percent"), "70");
  EXPECT_EQ(fio_option("--rw=rw --bs=,64k", "block"), "4096");
  EXPECT_EQ(fio_option("--rw=rw --bs=,64k", "write-block"), "65536");
  EXPECT_EQ(fio_option("--bssplit=4k/50:8k/:16k/", "block"), "4096:50+8192:25+16384:25");
  EXPECT_EQ(fio_option("--rw=rw --rate_iops=100,300", "read-percent"), "25.0000");
  EXPECT_EQ(fio_option("--runtime=9", "loops"), "1");
  EXPECT_EQ(fio_option("--runtime=9 --time_based", "loops"), "");
  EXPECT_EQ(fio_option("--direct=1 --buffered=1", "direct"), "");
  EXPECT_EQ(fio_option("--rw=write --buffer_pattern=0xdead\"a\"7", "data-pattern"), "dead6107");
  EXPECT_EQ(fio_option("--rw=randread --random_distribution=zoned:50/5:50/15", "skew"),
            "zones:5:50:15:50:80:0");
  EXPECT_NE(fio_option("--rw=randread --random_distribution=pareto:0.2", "skew"), "");
}

TEST(SteadyRule, JudgesOnlyTheLatestWholeStretch) {
  pb::Series series;
  series.set_step_s(1);
  for (const double rate : {500, 98, 100, 102, 7}) {
    series.add_ops_per_s(rate);
    series.add_bytes_per_s(rate * 1024);
  }
  series.set_end_s(4.5);
  EXPECT_DOUBLE_EQ(SteadyRule("iops:3%", 3s, 0s).latest(series).value().criterion, 2);
  EXPECT_TRUE(SteadyRule("bw:3k", 3s, 1s).latest(series).value().holds);
  EXPECT_FALSE(SteadyRule("iops-slope:1.5", 3s, 0s).latest(series).value().holds);
  EXPECT_FALSE(SteadyRule("iops:3%", 4s, 0s).latest(series).value().holds);
  EXPECT_FALSE(SteadyRule("iops:3%", 3s, 2s).latest(series).has_value());
}

RC_GTEST_PROP(LatencyLog, LosesNothingHoweverLittleRoomItHas, ()) {
  LatencyLog log(10ms, *rc::gen::inRange<size_t>(0, 50));
  const auto latencies = *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 9'000'000));
  Nanos at{0};
  for (const int latency : latencies) log.add(at += Nanos(latency), Nanos(latency));
  pb::WorkerAccount::Log filled;
  log.fill(at, filled);
  uint64_t count = 0;
  for (const pb::Histogram& step : filled.histograms()) {
    count += std::reduce(step.counts().begin(), step.counts().end());
  }
  RC_ASSERT(count == latencies.size());
  RC_ASSERT(std::ranges::is_sorted(filled.end_ns()));
}

TEST(Fio, SectionsRunTogetherUpToAStonewall) {
  const pb::PlanSpec plan =
      fio_plan("--size=1m --name=a --name=A --new_group --name=c --stonewall");
  EXPECT_EQ(plan.tests(1).with(), "a");
  EXPECT_EQ(plan.tests(2).with(), "");
  EXPECT_EQ(expand_plan(plan).agenda.size(), 2);
}

RC_GTEST_PROP(FileNames, AnyNameSurvivesAsAPattern, ()) {
  const auto name = *rc::gen::nonEmpty(
      rc::gen::container<std::string>(rc::gen::element('a', ':', '{', '}', '\\')));
  const std::vector<std::string> patterns = file_patterns(literal_file_name(name) + ":{worker}");
  RC_ASSERT(patterns.size() == 2U);
  RC_ASSERT(fill_file_pattern(patterns[0], "h", 1, 2) == name);
}

pb::FileJob walk_job(const std::vector<uint64_t>& sizes, const std::vector<uint64_t>& blocks) {
  pb::FileJob job;
  job.mutable_files()->mutable_sizes()->Add(sizes.begin(), sizes.end());
  job.mutable_files()->set_size(std::ranges::max(sizes));
  job.mutable_source()->set_block(std::ranges::max(blocks));
  job.mutable_source()->set_access(pb::FileJob::MIXED);
  pb::Walk& walk = *job.mutable_source()->mutable_walk();
  walk.set_passes(1);
  for (const uint64_t bytes : blocks) {
    pb::WeightedSize& size = *walk.add_read_sizes();
    size.set_bytes(bytes);
    size.set_weight(1);
    *walk.add_write_sizes() = size;
  }
  return job;
}

std::vector<Wanted> walk_once(const pb::FileJob& job) {
  const auto source = make_source(job, 1);
  source->begin_pass(0);
  std::vector<Wanted> all;
  std::array<Wanted, 7> batch{};
  while (const size_t count = source->next(batch))
    all.insert(all.end(), batch.begin(), batch.begin() + count);
  return all;
}

std::vector<uint64_t> walked_sizes() {
  return *rc::gen::nonEmpty(
      rc::gen::container<std::vector<uint64_t>>(rc::gen::inRange<uint64_t>(8, 300)));
}

RC_GTEST_PROP(Walk, MeetsEachWholeBlockOnce, (bool random, bool random_file)) {
  const std::vector<uint64_t> sizes = walked_sizes();
  pb::FileJob job = walk_job(sizes, {8});
  if (random) job.mutable_source()->set_pattern(pb::FileJob::RANDOM);
  job.mutable_source()->mutable_walk()->set_random_file(random_file);
  job.mutable_source()->mutable_walk()->set_open_files(*rc::gen::inRange(0, 4));
  std::set<std::pair<size_t, uint64_t>> left;
  for (size_t file = 0; file < sizes.size(); ++file) {
    for (uint64_t offset = 0; offset + 8 <= sizes[file]; offset += 8) left.emplace(file, offset);
  }
  for (const Wanted& wanted : walk_once(job))
    RC_ASSERT(left.erase({wanted.file, wanted.offset}) == 1U);
  RC_ASSERT(left.empty());
}

RC_GTEST_PROP(Walk, StaysInItsFilesAndReadsBackWhatItWrote,
              (bool random, bool skewed, bool zoned)) {
  const std::vector<uint64_t> sizes = walked_sizes();
  pb::FileJob job = walk_job(sizes, {4, 12, 64});
  pb::FileJob::Source& source = *job.mutable_source();
  if (random) source.set_pattern(pb::FileJob::RANDOM);
  if (skewed) source.mutable_skew()->set_zipf(1.1);
  source.set_alignment(*rc::gen::inRange(0, 20));
  source.set_sequential_percent(*rc::gen::inRange(0, 101));
  pb::Walk& walk = *source.mutable_walk();
  walk.set_read_share(0.5);
  walk.set_skip(*rc::gen::inRange(-100, 100));
  walk.set_pass_bytes(*rc::gen::inRange(0, 5000));
  walk.set_zone_range(zoned ? *rc::gen::inRange(4, 100) : 0);
  walk.set_zone_bytes(*rc::gen::inRange(0, 100));
  std::vector<uint64_t> written;
  for (const Wanted& wanted : walk_once(job)) {
    RC_ASSERT(wanted.length >= 4U && wanted.offset + wanted.length <= sizes.at(wanted.file));
    if (wanted.writes()) written.push_back(wanted.offset);
  }
  walk.add_read_back_ops(1);
  std::vector<uint64_t> read;
  for (const Wanted& wanted : walk_once(job))
    read.push_back(wanted.writes() ? UINT64_MAX : wanted.offset);
  RC_ASSERT(read == written);
}

TEST(Account, LosesNothingWhenItsStepsDouble) {
  pb::EachWorker wanted;
  wanted.set_step_ns(Nanos(1ms).count());
  Account account(wanted, 1024, false);
  const Instant start = monotonic_now() - 2s;
  account.begin(start);
  for (int i = 0; i < 1000; ++i) account.note({.length = 3}, start + (i * 1ms), i == 7 ? 9us : 1us);
  account.end();
  const Meter meter("", 1, 64);
  const auto steps = account.report({&meter, nullptr, nullptr}).lanes(0).steps();
  EXPECT_EQ(steps.end_ns(0), Nanos(8ms).count());
  EXPECT_EQ(std::accumulate(steps.bytes().begin(), steps.bytes().end(), uint64_t{0}), 3000);
  EXPECT_EQ(steps.max_ns(0), 9000);
}

}  // namespace
}  // namespace lockstep
