#include <algorithm>
#include <cmath>
#include <limits>

#include "agent/workloads/mem/mem_kernels.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

// One cache line of the chain.
struct alignas(64) ChaseLink {
  const ChaseLink* next;
  // Its place in the chain, which proves that every load was made.
  uint64_t place;
  // While linking: the line that takes the place numbered as this line is.
  uint64_t holder;
};

// Each load gives the next one's address, in a random cycle through every line, so that neither
// prefetching nor out-of-order execution can hide its time.
class ChaseKernel final : public Kernel {
 public:
  explicit ChaseKernel(const KernelSetup& setup)
      : setup_(setup), buffer_(setup.job.size()), links_(elements_of<ChaseLink>(buffer_)) {
    if (setup.job.size() < kKiB) throw bad_input("the chain is too short; raise --size to 1k");
    describe_memory(setup);
    setup.outcome.detail.clear_theoretical();
    setup.outcome.method.erase("peak_assumes");
  }

  // Makes a chain of the buffer's first bytes, and brings the caches to their steady state.
  void link(uint64_t bytes) {
    length_ = bytes / sizeof(ChaseLink);
    for_each_index(length_, setup_.worker, [&](size_t i) {
      links_[i].holder = i;
      std::swap(links_[i].holder, links_[mix_bits(i) % (i + 1)].holder);
    });
    for_each_index(length_, setup_.worker, [&](size_t place) {
      ChaseLink& line = links_[links_[place].holder];
      line.place = place;
      line.next = &links_[links_[place + 1 < length_ ? place + 1 : 0].holder];
    });
    at_ = &links_[links_[0].holder];
    run(std::min<uint64_t>(2 * length_, kMostWarmingLoads));
  }

  TimedBatch run(uint64_t rounds) override {
    const uint64_t goal = (at_->place + rounds) % length_;
    const Nanos elapsed = time_of([&] {
      const ChaseLink* at = at_;
      make_opaque(at);
      for (uint64_t round = 0; round < rounds; ++round) at = at->next;
      make_opaque(at);
      at_ = at;
    });
    require_right_answer(at_->place == goal, setup_.job);
    return {elapsed, rounds, 0};
  }

 private:
  static constexpr uint64_t kMostWarmingLoads = 500'000;

  KernelSetup setup_;
  Buffer buffer_;
  std::span<ChaseLink> links_;
  uint64_t length_ = 0;
  const ChaseLink* at_ = nullptr;
};

// Latency by working set. Whatever disturbs a sample makes it slower, so each point keeps the least
// of its samples, which are taken in passes some time apart.
class CurveTask final : public Task {
 public:
  explicit CurveTask(const KernelSetup& setup)
      : chase_(setup), meter_(setup.worker.add_meter({}, 1e-3)), curve_(setup.outcome.detail) {
    for (int quarter_octave = 0;;) {
      const double bytes = std::round(64 * std::exp2(quarter_octave / 4.0)) * sizeof(ChaseLink);
      if (bytes > static_cast<double>(setup.job.size())) break;
      curve_.add_curve_bytes(bytes);
      curve_.add_curve_ns(std::numeric_limits<double>::max());
      quarter_octave += bytes < kCostlyBytes ? 1 : 2;
    }
  }

  void run() override {
    const Instant deadline = monotonic_now() + kRepeatLimit;
    for (int pass = 0; pass < kPasses && monotonic_now() < deadline; ++pass) {
      for (int point = 0; point < curve_.curve_bytes_size(); ++point) {
        // Large sets take long to link, so only the first and the last pass visit them.
        if (curve_.curve_bytes(point) > kCostlyBytes && pass % (kPasses - 1) != 0) break;
        sample(point);
      }
    }
  }

 private:
  static constexpr int kPasses = 8;
  static constexpr Nanos kRepeatLimit = 5s;
  static constexpr double kCostlyBytes = 4 * kMiB;
  static constexpr uint64_t kLoads = 16384;

  void sample(int point) {
    chase_.link(static_cast<uint64_t>(curve_.curve_bytes(point)));
    for (int repeat = 0; repeat < 5; ++repeat) {
      const double each_ns = static_cast<double>(chase_.run(kLoads).elapsed.count()) / kLoads;
      curve_.set_curve_ns(point, std::min(curve_.curve_ns(point), each_ns));
      meter_.sample(std::llround(each_ns / meter_.latency_scale()));
      meter_.count(kLoads, 0);
    }
    meter_.mark(monotonic_now());
  }

  ChaseKernel chase_;
  Meter& meter_;
  pb::KernelDetail& curve_;
};

}  // namespace

std::unique_ptr<Task> make_latency_task(const KernelSetup& setup) {
  auto chase = std::make_unique<ChaseKernel>(setup);
  chase->link(setup.job.size());
  return in_batches(std::move(chase), setup);
}

std::unique_ptr<Task> make_curve_task(const KernelSetup& setup) {
  return std::make_unique<CurveTask>(setup);
}

}  // namespace lockstep
