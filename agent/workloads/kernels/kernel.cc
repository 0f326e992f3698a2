#include "agent/workloads/kernels/kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/statistics.h"
#include "common/text.h"

namespace lockstep {
namespace {

// Long enough to drown the timer, and short enough that most batches meet no interrupt.
constexpr Nanos kBatchTime = 100us;
constexpr Nanos kCalibrationLimit = 100ms;
constexpr uint64_t kMostRounds = uint64_t{1} << 24;

class BatchTask final : public Task {
 public:
  BatchTask(std::unique_ptr<Kernel> kernel, Worker& worker, double resolution_ns)
      : kernel_(std::move(kernel)), worker_(worker), meter_(worker.add_meter({}, resolution_ns)) {
    calibrate();
  }

  void run() override {
    Instant now;
    do {
      const TimedBatch batch = kernel_->run(rounds_);
      now = monotonic_now();
      if (batch.ops > 0) {
        const double each_ns =
            static_cast<double>(batch.elapsed.count()) / static_cast<double>(batch.ops);
        meter_.sample(std::llround(each_ns / meter_.latency_scale()));
      }
      meter_.count(batch.ops, batch.bytes);
      meter_.mark(now);
    } while (worker_.running(now));
  }

  void settle() override { kernel_->conclude(); }

 private:
  // Doubles the batch until it is long enough three times running, since one may be interrupted.
  void calibrate() {
    const Instant deadline = monotonic_now() + kCalibrationLimit;
    for (int long_enough = 0; long_enough < 3 && rounds_ < kMostRounds;) {
      const Instant start = monotonic_now();
      if (start > deadline) return;
      kernel_->run(rounds_);
      long_enough = monotonic_now() - start >= kBatchTime ? long_enough + 1 : 0;
      if (long_enough == 0) rounds_ *= 2;
    }
  }

  std::unique_ptr<Kernel> kernel_;
  Worker& worker_;
  Meter& meter_;
  uint64_t rounds_ = 1;
};

}  // namespace

std::unique_ptr<Task> in_batches(std::unique_ptr<Kernel> kernel, const KernelSetup& setup,
                                 double resolution_ns) {
  (*setup.outcome.detail.mutable_evidence())["timer_cost_ns"] =
      static_cast<double>(timer_cost().count());
  return std::make_unique<BatchTask>(std::move(kernel), setup.worker, resolution_ns);
}

Nanos timer_cost() {
  static const Nanos kCost = [] {
    std::vector<double> gaps_ns(501);
    for (double& gap_ns : gaps_ns) {
      const Instant first = monotonic_now();
      gap_ns = static_cast<double>((monotonic_now() - first).count());
    }
    return Nanos(std::llround(median(gaps_ns)));
  }();
  return kCost;
}

void require_right_answer(bool right, const pb::KernelJob& job) {
  if (right) return;
  throw failure(fmt::format("{} got a wrong answer; check this host's CPU and memory", job.test()));
}

Error unknown_variant(const pb::KernelJob& job) {
  return bad_input(fmt::format("{} has no case '{}' on this host's architecture; choose another",
                               job.test(), printable(job.variant())));
}

}  // namespace lockstep
