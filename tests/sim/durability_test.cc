// The durability test's real controller and workers, on a server in memory that crashes at any
// moment.
#include "controller/families/integrity/durability.h"

#include <random>

#include "agent/workloads/integrity/order_runner.h"
#include "common/entry_name.h"
#include "tests/sim/storage_world.h"
#include "tests/unit/support.h"

namespace lockstep::sim {
namespace {

using Bytes = std::vector<std::byte>;
using Files = std::map<std::string, Bytes>;

// Thrown in a worker whose host has just died.
struct HostDied {};

// Each call may meet a crash, before or after it has had its effect.
class CrashingServer {
 public:
  CrashingServer(uint64_t seed, bool lies) : random_(seed), lies_(lies) {}

  Files files;
  bool is_calm = false;
  bool may_kill_a_host = false;
  // Crashes that took something that it had flushed.
  int betrayals = 0;

  void call() {
    if (down_for_ > 0) {
      --down_for_;
      throw os_error("reach", "the server", EIO);
    }
    if (is_calm) return;
    if (may_kill_a_host && random_() % 4000 == 0) throw HostDied();
    if (random_() % 1500 != 0) return;
    crash();
    throw os_error("reach", "the server", EIO);
  }

  void flush(const std::string& name) {
    promised_[name] = files.at(name);
    if (!lies_ || random_() % 200 == 0) stable_ = promised_;
  }
  void rename(const std::string& from, const std::string& to) {
    files[to] = files.at(from);
    files.erase(from);
  }

 private:
  // What was not flushed may have reached the disk in part, sector by sector.
  void crash() {
    betrayals += stable_ != promised_ ? 1 : 0;
    Files after = stable_;
    for (auto& [name, old] : after) {
      for (size_t at = 0;
           !lies_ && files.contains(name) && at < std::min(old.size(), files[name].size());
           at += kSectorBytes) {
        if (random_() % 2 == 0) std::copy_n(&files[name][at], kSectorBytes, &old[at]);
      }
    }
    files = promised_ = stable_ = after;
    down_for_ = random_() % 10;
  }

  std::mt19937_64 random_;
  bool lies_;
  Files promised_;
  Files stable_;
  uint64_t down_for_ = 0;
};

class TreeOnServer final : public Tree {
 public:
  explicit TreeOnServer(CrashingServer& server) : server_(server) {}

  int open(const std::string& path, Use use) override {
    server_.call();
    if (use == Use::kCreate) server_.files[path];
    name_ = path;
    return server_.files.contains(path) ? 0 : ENOENT;
  }
  size_t read(std::span<std::byte> data, uint64_t offset) override {
    server_.call();
    const Bytes& file = server_.files.at(name_);
    const size_t count = std::min(data.size(), file.size() - std::min(file.size(), offset));
    if (count > 0) std::copy_n(&file[offset], count, data.begin());
    return count;
  }
  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    server_.call();
    Bytes& file = server_.files.at(name_);
    file.resize(std::max(file.size(), offset + data.size()));
    std::ranges::copy(data, &file[offset]);
    return data.size();
  }
  void flush_file() override {
    server_.call();
    server_.flush(name_);
    server_.call();
  }
  void rename(const std::string& from, const std::string& to) override {
    server_.call();
    server_.rename(from, to);
  }
  void close() override {}
  std::string name_of(const std::string& path) const override { return path; }

  std::optional<uint64_t> size() override { return {}; }
  void stat(const std::string& /*path*/) override {}
  void access(const std::string& /*path*/) override {}
  void chmod(const std::string& /*path*/, uint32_t /*mode*/) override {}
  void unlink(const std::string& /*path*/) override {}
  bool make_directory(const std::string& /*path*/) override { return false; }
  int link(const std::string& /*from*/, const std::string& /*to*/) override { return ENOSYS; }
  void remove_directory(const std::string& /*path*/) override {}
  int list(const std::string& /*path*/, const Visit& /*visit*/) override { return ENOSYS; }
  void count_names(const std::function<bool(size_t)>& /*on_batch*/) override {}
  void enter(const std::string& /*directory*/) override {}

 private:
  CrashingServer& server_;
  std::string name_;
};

// By reading the server's own bytes.
uint64_t writes_lost_from(const Files& files, const pb::DurabilityRecord& record) {
  uint64_t lost = 0;
  for (int number = 0; number < record.rings_size(); ++number) {
    const auto& ring = record.rings(number);
    const size_t size = ring.of_files() ? 4 * kKiB : record.block();
    for (uint64_t write = ring.acknowledged() - std::min(ring.acknowledged(), ring.slots());
         write < ring.acknowledged(); ++write) {
      const uint64_t slot = write % ring.slots();
      const auto file = files.find(EntryName('f', number).at(ring.of_files() ? slot : 0));
      const size_t from = ring.of_files() ? 0 : slot * size;
      bool is_there = file != files.end() && file->second.size() >= from + size;
      for (size_t at = from; is_there && at < from + size; at += kSectorBytes) {
        std::array<uint64_t, 3> words{};
        std::memcpy(words.data(), &file->second[at], sizeof words);
        is_there = words[0] == record.key() && words[2] >= write;
      }
      lost += is_there ? 0 : 1;
    }
  }
  return lost;
}

struct Ending {
  Outcomes outcomes;
  uint64_t truly_lost = 0;
  int betrayals = 0;
};

Ending run_with_crashes(uint64_t seed, bool lies) {
  constexpr int kOrders = 150;
  CrashingServer server(seed, lies);
  std::mt19937_64 random(~seed);
  Instant now(1h);
  Dispatcher dispatcher({{0, "a"}, {1, "b"}, {2, "c"}}, now);
  pb::IntegrityJob job;
  job.set_key(seed);
  job.set_block(2 * kSectorBytes);
  Durability durability(dispatcher, job.key(), job.block(), 2, 8 + (random() % 40));
  std::array<std::atomic<Instant>, 3> served_at{};
  const OrderClock clock{[&] { return now += 5ms; }, [&](Nanos span) { now += span; },
                         [](Nanos) {}};
  const SharedDirectory directory{[&] { return std::make_unique<TreeOnServer>(server); },
                                  [] { return false; }};
  std::map<Seat, OrderRunner> runners;
  std::map<Seat, std::deque<pb::Order>> queues;
  durability.start();
  for (int step = 0;; ++step) {
    if (step == kOrders) dispatcher.wind_up();
    // A crash after the last check is beyond any test.
    server.is_calm = step > kOrders + 20;
    if (dispatcher.is_idle()) durability.settle();
    for (const auto& [host, request] : dispatcher.take_orders()) {
      const auto order = unpack<pb::Order>(request);
      queues[{host, order.worker()}].push_back(order);
    }
    std::erase_if(queues, [&](const auto& queue) {
      return queue.second.empty() || !dispatcher.is_live(queue.first.host);
    });
    if (dispatcher.is_idle()) break;
    auto& [seat, queue] = *std::next(queues.begin(), static_cast<int>(random() % queues.size()));
    OrderRunner& runner =
        runners.try_emplace(seat, job, directory, clock, served_at.at(seat.host)).first->second;
    server.may_kill_a_host = dispatcher.live_hosts().size() > 1;
    try {
      dispatcher.hear(seat.host, runner.carry_out(queue.front()), now);
    } catch (const HostDied&) {
      dispatcher.lose(seat.host);
    }
    queue.pop_front();
  }
  return {dispatcher.outcomes, writes_lost_from(server.files, durability.record()),
          server.betrayals};
}

TEST(SimulatedDurability, AnHonestServerIsNeverBlamed) {
  uint64_t unknown = 0;
  for (uint64_t seed = 1; seed <= filers_to_try(20); ++seed) {
    const Ending ending = run_with_crashes(seed, false);
    EXPECT_EQ(ending.outcomes.violations, 0) << seed << ending.outcomes.details.at(0).DebugString();
    EXPECT_GT(ending.outcomes.judged, 100);
    unknown += ending.outcomes.unknown;
  }
  EXPECT_GT(unknown, 20);
}

TEST(SimulatedDurability, EveryLossIsCountedAndNoMore) {
  uint64_t caught = 0;
  for (uint64_t seed = 1; seed <= filers_to_try(20); ++seed) {
    const Ending ending = run_with_crashes(seed, true);
    EXPECT_EQ(ending.outcomes.violations, ending.truly_lost) << seed;
    if (ending.betrayals == 0) {
      EXPECT_EQ(ending.outcomes.violations, 0) << seed;
    }
    caught += ending.outcomes.violations > 0 ? 1 : 0;
  }
  EXPECT_GT(caught, filers_to_try(20) / 2);
}

TEST(Stamps, EachKindOfDamageHasItsName) {
  const Stamp expected{7, 1, 5, 1024};
  const auto kind_of = [&](const Stamp& first, const Stamp& second, bool is_one_write = false) {
    Bytes data(2 * kSectorBytes);
    if (first.key > 0) stamp_sectors(data, first);
    if (second.key > 0) stamp_sectors(std::span(data).subspan(kSectorBytes), second);
    return find_damage(data, expected, is_one_write).value_or(pb::Damage()).kind();
  };
  EXPECT_EQ(kind_of(expected, {}), "");
  EXPECT_EQ(kind_of(expected, {7, 1, 9, 1536}), "");
  EXPECT_EQ(kind_of(expected, {7, 1, 9, 1536}, true), "torn");
  EXPECT_EQ(kind_of(expected, {7, 1, 2, 1536}), "torn");
  EXPECT_EQ(kind_of({}, {}), "missing");
  EXPECT_EQ(kind_of({7, 1, 4, 1024}, {}), "older");
  EXPECT_EQ(kind_of({7, 2, 5, 1024}, {}), "misplaced");
  Bytes flipped(kSectorBytes);
  stamp_sectors(flipped, expected);
  flipped[300] ^= std::byte{1};
  EXPECT_EQ(find_damage(flipped, expected).value_or(pb::Damage()).kind(), "corrupt");
}

}  // namespace
}  // namespace lockstep::sim
