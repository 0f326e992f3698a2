#include <cmath>
#include <numeric>

#include "agent/core/schedule.h"
#include "agent/data/distributions.h"
#include "agent/data/operation_source.h"
#include "common/file_job.h"
#include "common/units.h"
#include "controller/model/shapes.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

constexpr size_t kDraws = 20'000;

// Six standard deviations, so that chance never fails a test.
bool has_share(double count, double share, double draws = kDraws) {
  return std::abs(count - (share * draws)) <= 6 * std::sqrt(draws * share * (1 - share)) + 6;
}

pb::FileJob job_over(uint64_t size, const std::string& block, pb::FileJob::Pattern pattern) {
  pb::FileJob job;
  const auto sizes = parse_size_mix(block);
  job.mutable_files()->set_size(size);
  job.mutable_source()->set_block(largest_size(sizes));
  job.mutable_source()->set_pattern(pattern);
  if (sizes.size() > 1) job.mutable_source()->mutable_sizes()->Assign(sizes.begin(), sizes.end());
  return job;
}

std::vector<Wanted> operations_of(const pb::FileJob& job, uint64_t seed, size_t most = SIZE_MAX) {
  const auto source = make_source(job, seed);
  source->begin_pass(0);
  std::vector<Wanted> all;
  std::array<Wanted, 50> batch{};
  while (all.size() < most) {
    const size_t count = source->next(batch);
    if (count == 0) break;
    all.insert(all.end(), batch.begin(), batch.begin() + static_cast<ptrdiff_t>(count));
  }
  return all;
}

RC_GTEST_PROP(Shapes, ChoicesFollowTheirWeights, (uint64_t seed)) {
  auto weights = *rc::gen::container<std::vector<double>>(
      *rc::gen::inRange(0, 9), rc::gen::cast<double>(rc::gen::inRange(0, 1000)));
  weights.push_back(7);
  const WeightedChoice choice(weights);
  Random random(seed);
  std::vector<double> counts(weights.size());
  for (size_t i = 0; i < kDraws; ++i) ++counts.at(choice.pick(random.word()));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t i = 0; i < weights.size(); ++i) {
    RC_ASSERT(has_share(counts[i], weights[i] / total));
    RC_ASSERT(weights[i] > 0 || counts[i] == 0);
  }
}

RC_GTEST_PROP(Shapes, ZipfGivesTheMostPopularTheirShares, (uint64_t seed)) {
  const auto count = *rc::gen::inRange<uint64_t>(3, 5000);
  const double exponent = *rc::gen::element(1.0, 1.2, 2.0);
  pb::Skew skew;
  skew.set_zipf(exponent);
  const SkewedChoice choice(skew, count);
  Random random(seed);
  std::vector<double> counts(count);
  for (size_t i = 0; i < kDraws; ++i) ++counts.at(choice.draw(random));
  std::ranges::sort(counts, std::greater());
  double whole = 0;
  for (uint64_t rank = 1; rank <= count; ++rank) whole += std::pow(rank, -exponent);
  for (const int rank : {1, 2, 3}) {
    RC_ASSERT(has_share(counts[rank - 1], std::pow(rank, -exponent) / whole));
  }
}

TEST(Shapes, AFlatZipfReachesEveryBlock) {
  for (const uint64_t count : {1, 2, 3, 64, 210, 1000}) {
    const SkewedChoice choice(parse_skew("zipf:0.01"), count);
    Random random(count);
    std::set<uint64_t> seen;
    for (size_t i = 0; i < 40 * count; ++i) seen.insert(choice.draw(random));
    EXPECT_EQ(seen.size(), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
}

RC_GTEST_PROP(Shapes, AHotSpotTakesItsShare, (uint64_t seed)) {
  const int extent = *rc::gen::inRange(1, 100);
  const int choices = *rc::gen::inRange(1, 101);
  const SkewedChoice choice(parse_skew(fmt::format("hot:{}:{}", extent, choices)), 100'000);
  Random random(seed);
  double hot = 0;
  for (size_t i = 0; i < kDraws; ++i) hot += choice.draw(random) < extent * 1000U ? 1 : 0;
  RC_ASSERT(has_share(hot, choices / 100.0));
}

RC_GTEST_PROP(Shapes, DrawnOperationsHaveTheirSizesDirectionsAndRuns, (uint64_t seed)) {
  pb::FileJob job = job_over(kTiB, "4k:70+64k:30", pb::FileJob::RANDOM);
  job.mutable_source()->set_access(pb::FileJob::MIXED);
  job.mutable_source()->set_read_percent(*rc::gen::inRange(0, 101));
  job.mutable_source()->set_sequential_percent(*rc::gen::inRange(0, 101));
  double small = 0;
  double reads = 0;
  double following = 0;
  uint64_t end = 0;
  for (const Wanted& wanted : operations_of(job, seed, 5000)) {
    small += wanted.length == 4096 ? 1 : 0;
    reads += wanted.writes() ? 0 : 1;
    following += wanted.offset == std::exchange(end, wanted.offset + wanted.length) ? 1 : 0;
  }
  RC_ASSERT(has_share(small, 0.7, 5000));
  RC_ASSERT(has_share(reads, job.source().read_percent() / 100.0, 5000));
  RC_ASSERT(has_share(following, job.source().sequential_percent() / 100.0, 5000));
}

RC_GTEST_PROP(Shapes, APassStaysInItsFilesAndTilesThemUnlessDrawnAtRandom, (uint64_t seed)) {
  const auto size = *rc::gen::inRange<uint64_t>(70, 3000);
  pb::FileJob job = job_over(size, *rc::gen::element("8", "70", "3:5+16:1+70:2"),
                             *rc::gen::element(pb::FileJob::SEQUENTIAL, pb::FileJob::RANDOM));
  job.mutable_source()->set_access(pb::FileJob::WRITE);
  job.mutable_source()->set_file_by_file(*rc::gen::arbitrary<bool>());
  job.mutable_files()->set_per_worker(*rc::gen::inRange(1, 5));
  std::vector<int> visits(size * job.files().per_worker());
  size_t strays = 0;
  for (const Wanted& wanted : operations_of(job, seed)) {
    strays += wanted.length == 0 || wanted.offset + wanted.length > size ? 1 : 0;
    for (size_t i = 0; i < wanted.length; ++i)
      ++visits.at((wanted.file * size) + wanted.offset + i);
  }
  RC_ASSERT(strays == 0U);
  RC_ASSERT(!writes_everything(job.source()) || visits == std::vector(visits.size(), 1));
}

RC_GTEST_PROP(Shapes, PoissonGapsAreExponential, (uint64_t seed)) {
  pb::Pace pace;
  pace.set_ops_per_s(1000);
  pace.set_poisson(true);
  Schedule schedule(pace, 0, seed);
  RC_ASSERT(schedule.due() != Schedule(pace, 1, seed).due());
  std::array<double, 3> longer{};
  constexpr std::array<Nanos, 3> kGaps = {100us, 1ms, 3ms};
  for (size_t i = 0; i < 5000; ++i) {
    const Nanos before = schedule.due();
    schedule.advance();
    for (size_t k = 0; k < 3; ++k) longer[k] += schedule.due() - before > kGaps[k] ? 1 : 0;
  }
  for (size_t k = 0; k < 3; ++k) {
    RC_ASSERT(has_share(longer[k], std::exp(-1000 * to_seconds(kGaps[k])), 5000));
  }
}

TEST(Shapes, WorkersThatShareARateTakeTurns) {
  pb::Pace pace;
  pace.set_ops_per_s(250);
  pace.set_all_workers(4);
  pace.set_first_worker(2);
  Schedule last(pace, 1, 0);
  EXPECT_EQ(last.due(), 3ms);
  last.advance();
  EXPECT_EQ(last.due(), 7ms);
}

TEST(Shapes, WeightsThatMakeNoSenseAreRefused) {
  for (const char* mix : {"4k:0+8k:1", "4k:-1+8k:1", "4k+8k", "4k:1+", "4k:nan+8k:1", "4k:1:2"}) {
    EXPECT_THAT(error_from([&] { parse_size_mix(mix); }), HasSubstr("as in 4k:70+64k:30")) << mix;
  }
  EXPECT_THAT(error_from([] { parse_size_mix("4k:1+4096:2"); }), HasSubstr("twice"));
  EXPECT_THAT(error_from([] { parse_size_mix("4k:70%+8k:40%"); }), HasSubstr("110%"));
  EXPECT_EQ(mean_size(parse_size_mix(" 4K : 75% + 8k:25% ")), 5120);
  for (const char* skew : {"zipf", "zipf:0", "zipf:11", "hot:100:80", "hot:20", "hot:20:101", ""}) {
    EXPECT_THAT(error_from([&] { parse_skew(skew); }), HasSubstr("give zipf:1.2")) << skew;
  }
}

}  // namespace
}  // namespace lockstep
