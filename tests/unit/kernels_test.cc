#include <sched.h>

#include <cmath>
#include <numeric>
#include <thread>

#include "agent/core/buffer.h"
#include "agent/core/placement.h"
#include "agent/probes/memory_modules.h"
#include "agent/workloads/cpu/cpu_kernels.h"
#include "agent/workloads/kernels/vector_loops.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cache_levels.h"
#include "controller/analysis/suspects.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

TEST(VectorTargets, DoTheSameArithmetic) {
  ASSERT_FALSE(vector_targets().empty());
  for (const std::string& target : vector_targets()) {
    const VectorLoops& loops = vector_loops(target);
    EXPECT_EQ(loops.name, target);
    // Ten steps of 2x + 3 take c to 1024c + 3069, and the chains start at 0 to 11.
    for (const auto multiply : {loops.f64, loops.f32, loops.f64_scalar, loops.f32_scalar}) {
      EXPECT_EQ(multiply(10, 2, 3), 1024 * 66 + 3069 * 12) << target;
    }
    EXPECT_EQ(loops.i32(1001, 7), mix_scalar_chains(1001, 7)) << target;
    EXPECT_NE(loops.i32(1001, 7), loops.i32(1000, 7)) << target;
  }
  EXPECT_THAT(error_from([] { vector_loops("mmx"); }), HasSubstr("no vector target 'mmx'"));
}

TEST(VectorTargets, StreamTheSameAnswers) {
  using enum StreamOperation;
  constexpr size_t kCount = 2 * kStreamStepElements;
  const Buffer buffer(3 * kCount * sizeof(double));
  auto* a = reinterpret_cast<double*>(buffer.bytes().data());
  double* b = a + kCount;
  double* out = b + kCount;
  std::iota(a, out, 1);
  for (const std::string& target : vector_targets()) {
    for (const bool streaming : {false, true}) {
      for (const auto& [operation, of_a, of_b] :
           {std::tuple{kCopy, 1, 0}, {kScale, 3, 0}, {kAdd, 1, 1}, {kTriad, 1, 3}}) {
        vector_loops(target).stream(operation, out, a, b, kCount, streaming);
        for (size_t i = 0; i < kCount; ++i) ASSERT_EQ(out[i], of_a * a[i] + of_b * b[i]) << target;
      }
    }
  }
}

RC_GTEST_PROP(VectorTargets, ReadAndWriteExactlyTheBlocksOfTheWalk, (bool random)) {
  const BlockWalk start{.block_words = *rc::gen::inRange<uint64_t>(1, 40),
                        .blocks = *rc::gen::inRange<uint64_t>(1, 20),
                        .random = random};
  const auto count = *rc::gen::inRange<uint64_t>(0, 30);
  std::vector<uint64_t> before(start.block_words * start.blocks);
  for (size_t i = 0; i < before.size(); ++i) before[i] = i * i;
  std::vector<uint64_t> after = before;
  uint64_t sum = 0;
  BlockWalk walk = start;
  for (uint64_t block = 0; block < count; ++block) {
    const uint64_t first = walk.next();
    for (uint64_t i = first; i < first + walk.block_words; ++i) {
      sum += before.at(i) - first;
      after.at(i) = ~first;
    }
  }
  for (const std::string& target : vector_targets()) {
    std::vector<uint64_t> words = before;
    walk = start;
    RC_ASSERT(vector_loops(target).read_blocks(words.data(), walk, count) == sum);
    walk = start;
    vector_loops(target).write_blocks(words.data(), walk, count, false);
    RC_ASSERT(words == after);
  }
}

TEST(Placement, BindsAThreadAndNamesWhatIsMissing) {
  for (const unsigned cpu : usable_cpus()) {
    std::jthread([cpu] {
      bind_to_cpu(cpu);
      EXPECT_EQ(::sched_getcpu(), cpu);
    }).join();
  }
  EXPECT_THAT(error_from([] { bind_to_cpu(60000); }), HasSubstr("CPU 60000 doesn't exist"));
  EXPECT_THAT(error_from([] { bind_to_numa_node(999); }), HasSubstr("NUMA node 999 doesn't exist"));
}

std::string memory_device(unsigned megabytes, unsigned rated, unsigned configured) {
  std::string raw(0x28, '\0');
  raw[0] = 17;
  raw[1] = static_cast<char>(raw.size());
  for (const auto& [offset, word] :
       {std::pair{0x0a, 64U}, {0x0c, megabytes}, {0x15, rated}, {0x20, configured}}) {
    raw[offset] = static_cast<char>(word & 0xff);
    raw[offset + 1] = static_cast<char>(word >> 8);
  }
  return raw;
}

TEST(MemoryModules, CountFilledSlotsAtTheirConfiguredSpeed) {
  const MemoryModules modules =
      parse_memory_modules({memory_device(16384, 3200, 2933), memory_device(16384, 3200, 0),
                            memory_device(0, 3200, 3200), memory_device(16384, 0, 0), "", "\x11"});
  EXPECT_EQ(modules.count, 2);
  EXPECT_EQ(modules.speed, 2933);
  EXPECT_EQ(modules.bytes_per_s, (2933 + 3200) * 8e6);
}

auto within_twice(double bytes) { return AllOf(Ge(bytes / 2), Le(bytes * 2)); }

TEST(CacheLevels, AreFoundInRecordedCurves) {
  const std::string path = std::string(source_directory()) + "/tests/unit/latency_curves.txt";
  std::vector<std::vector<double>> rows;
  for (const std::string& line : split(read_file(path, kMiB), '\n')) {
    if (line.empty() || line[0] == '#') continue;
    rows.emplace_back();
    for (const std::string& word : split_words(line)) rows.back().push_back(std::stod(word));
  }
  ASSERT_GE(rows.size(), 4);
  for (size_t row = 1; row < rows.size(); ++row) {
    const CacheHierarchy found = infer_caches(rows[0], rows[row]);
    ASSERT_EQ(found.levels.size(), 3) << row;
    EXPECT_THAT(found.levels[0].bytes, within_twice(32 * kKiB)) << row;
    EXPECT_THAT(found.levels[1].bytes, within_twice(512 * kKiB)) << row;
    EXPECT_THAT(found.levels[2].bytes, AllOf(Ge(2 * kMiB), Le(64 * kMiB))) << row;
  }
}

RC_GTEST_PROP(CacheLevels, AreFoundInNoisySteps, ()) {
  const double first = std::exp2(*rc::gen::inRange(14, 18));
  const std::vector<double> sizes = {first, first * 16, first * 256};
  std::vector<double> bytes;
  std::vector<double> ns;
  for (int point = 0; point < 68; ++point) {
    const double size = bytes.emplace_back(std::exp2(12 + point / 4.0));
    const double level = std::pow(4, std::ranges::lower_bound(sizes, size) - sizes.begin());
    const bool disturbed = point % 7 == 3 && *rc::gen::arbitrary<bool>();
    ns.push_back(level * (disturbed ? 5 : 1 + *rc::gen::inRange(0, 10) / 100.0));
  }
  const CacheHierarchy found = infer_caches(bytes, ns);
  RC_ASSERT(found.levels.size() == sizes.size());
  for (size_t level = 0; level < sizes.size(); ++level) {
    RC_ASSERT(std::abs(std::log2(found.levels[level].bytes / sizes[level])) < 0.3);
  }
}

TEST(CacheLevels, AreNotInventedInAFlatOrEmptyCurve) {
  const std::vector<double> bytes = {4096, 8192, 16384, 32768};
  EXPECT_TRUE(infer_caches(bytes, std::vector{1.0, 1.1, 1.0, 1.2}).levels.empty());
  EXPECT_TRUE(infer_caches({}, {}).levels.empty());
}

TEST(Peers, AreJudgedAgainstTheFasterQuarter) {
  const Yardstick rates;
  EXPECT_TRUE(rates.is_slow(50, rates.reference({50, 50, 50, 100, 100})));
  EXPECT_FALSE(rates.is_slow(80, 100));
  const Yardstick times{.higher_is_better = false};
  EXPECT_TRUE(times.is_slow(200, times.reference({100, 100, 200, 200, 200})));
  EXPECT_FALSE(times.is_slow(50, 100));
}

TEST(Suspects, AreConfirmedClearedOrNotedAsUntested) {
  const auto has_no_excuse = [](char host, double) { return host != 'e'; };
  Suspects<char> suspects(
      {{'a', 60}, {'b', 10}, {'c', 50}, {'d', 20}, {'e', 5}, {'f', 100}, {'g', 100}, {'h', 100}},
      {}, has_no_excuse);
  EXPECT_THAT(suspects.untested(), ElementsAre('b', 'd', 'c', 'a'));
  suspects.confirm('b');
  suspects.clear('c');
  pb::Measurement result;
  suspects.add_notes(result, [](char host) { return std::string(1, host); });
  EXPECT_THAT(result.notes(), ElementsAre("Slow at first, but not when retested: c",
                                          "Slow too, but not retested: d, a"));
}

TEST(Peers, DifferOnlyWhereMostOfThemAgree) {
  std::vector<pb::HostInfo> hosts(4);
  for (size_t i = 0; i < hosts.size(); ++i) {
    auto& facts = *hosts[i].mutable_inventory();
    facts["host.name"] = i == 0 ? "odd" : "usual";
    facts["cpu.governor"] = i <= 1 ? "powersave" : "performance";
    facts["cpu.allowed"] = std::to_string(i);
    if (i > 0) facts["nic.ib0.mtu"] = "4092";
  }
  EXPECT_THAT(
      inventory_differences(hosts[0], {&hosts[1], &hosts[2], &hosts[3]}),
      ElementsAre("cpu.governor is powersave, not performance", "nic.ib0.mtu is absent, not 4092"));
}

}  // namespace
}  // namespace lockstep
