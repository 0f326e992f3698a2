#include <set>

#include "agent/workloads/files/feed.h"
#include "agent/workloads/files/file_order.h"
#include "agent/workloads/files/stock_files.h"
#include "common/scratch_names.h"
#include "common/text.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

RC_GTEST_PROP(FileOrder, GivesEveryFileOnceAPass, (uint64_t seed)) {
  const auto count = *rc::gen::inRange<uint64_t>(1, 300);
  pb::TreeJob job;
  job.set_seed(seed);
  FileOrder order(job, count, true);
  Random random(seed);
  for (int pass = 0; pass < 3; ++pass) {
    std::set<uint64_t> seen;
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t file = order.take(random).value().file;
      seen.insert(file);
      order.give_back(file);
    }
    RC_ASSERT(seen.size() == count && *seen.rbegin() == count - 1);
  }
}

RC_GTEST_PROP(FileOrder, ASkewKeepsToThePartThatASearchAskedFor, (uint64_t seed)) {
  const auto part = *rc::gen::inRange<uint64_t>(2, 50);
  pb::TreeJob job;
  job.set_most_files(part);
  job.mutable_skew()->set_zipf(1.1);
  FileOrder order(job, 1000, true);
  std::set<uint64_t> evicted;
  for (uint64_t turn = 0; turn < part; ++turn) evicted.insert(order.file_at(turn));
  Random random(seed);
  for (int i = 0; i < 200; ++i) RC_ASSERT(evicted.contains(order.take(random).value().file));
}

TEST(FileOrder, NeverGivesAFileThatIsBeingRead) {
  FileOrder order({}, 8, true);
  Random random(1);
  const uint64_t held = order.take(random).value().file;
  for (int i = 0; i < 100; ++i) {
    const uint64_t file = order.take(random).value().file;
    EXPECT_NE(file, held);
    order.give_back(file);
  }
}

RC_GTEST_PROP(StockFiles, HaveNamesOfTheirOwnAndTheSizesOfTheMix, (uint64_t seed)) {
  constexpr int kEach = 200;
  const auto percent = *rc::gen::inRange(5, 96);
  pb::TreeStock stock;
  stock.set_seed(seed);
  stock.set_per_directory(*rc::gen::inRange(0, 50));
  for (const int id : {0, 1024}) {
    pb::WeightedSize& size = *stock.add_sizes();
    size.set_bytes(id);
    size.set_weight(id == 0 ? percent : 100 - percent);
    pb::TreeStock::Share& share = *stock.add_shares();
    share.set_id(id);
    share.set_files(kEach);
  }
  const StockFiles files(stock);
  std::set<std::string> paths;
  double empty = 0;
  TreeFile file;
  for (uint64_t number = 0; number < files.count(); ++number) {
    files.locate(number, file);
    paths.insert(file.path);
    empty += file.size == 0 ? 1 : 0;
  }
  RC_ASSERT(paths.size() == files.count());
  RC_ASSERT(std::ranges::all_of(split(file.path, '/'), is_own_name));
  const double share = percent / 100.0;
  RC_ASSERT(std::abs(empty - (2 * kEach * share)) < 6 * std::sqrt(2 * kEach * share * (1 - share)));
}

// One reader takes so long for each sample, and a step of four takes 40 ms.
RC_GTEST_PROP(Feed, IsAsBusyAsItsSupplyAllows, ()) {
  const Nanos each = 1ms * *rc::gen::inRange(1, 40);
  pb::TreeJob::Training training;
  training.set_samples_per_step(4);
  training.set_step_ns(Nanos(40ms).count());
  training.set_steps_ahead(3);
  Feed feed(training);
  const Instant start = instant_from_ns(1'000'000);
  Instant now = start;
  uint64_t samples = 0;
  for (; now < start + 10s; ++samples) {
    while (const auto again = feed.reserve(1, now)) now = *again;
    feed.deliver(1, now += each);
  }
  pb::TreeDetail detail;
  feed.account(start, now, detail);
  RC_ASSERT(std::abs(detail.utilisation() - std::min(1.0, 0.010 / to_seconds(each))) < 0.01);
  RC_ASSERT(samples <= (detail.steps() + 4) * 4);
}

}  // namespace
}  // namespace lockstep
