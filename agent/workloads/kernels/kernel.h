#pragma once

#include <map>
#include <memory>
#include <string>

#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "proto/kernel.pb.h"

namespace lockstep {

// What one worker has to say beside its meter.
struct KernelOutcome {
  std::map<std::string, std::string> method;
  pb::KernelDetail detail;
};

// All that a kernel is made from, on its worker's thread, once that thread is placed.
struct KernelSetup {
  const pb::KernelJob& job;
  RunContext& context;
  Worker& worker;
  KernelOutcome& outcome;
};

struct TimedBatch {
  Nanos elapsed{};
  uint64_t ops = 0;
  uint64_t bytes = 0;
};

// Work whose operations are too short to time one by one.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Does that many rounds, each of one operation or more, and times them.
  virtual TimedBatch run(uint64_t rounds) = 0;
  // Checks whatever is too costly to check in run(), and adds to the outcome. Off the clock.
  virtual void conclude() {}
};

inline constexpr double kPicosecond = 1e-3;

// Runs the kernel in batches until the phase ends. Each batch gives the histogram one sample, its
// mean time an operation, in steps of `resolution_ns`.
std::unique_ptr<Task> in_batches(std::unique_ptr<Kernel> kernel, const KernelSetup& setup,
                                 double resolution_ns = kPicosecond);

// What two successive readings of the clock differ by.
Nanos timer_cost();

// How long the work took, less the timer's own cost.
template <typename Work>
Nanos time_of(Work work) {
  const Nanos cost = timer_cost();
  const Instant start = monotonic_now();
  work();
  return std::max(monotonic_now() - start - cost, 0ns);
}

// Hides a value from the optimiser, at no cost in instructions.
template <typename Word>
[[gnu::always_inline]] inline void make_opaque(Word& word) {
  asm volatile("" : "+r"(word));
}

// Every kernel's answer passes through here, so no compiler can drop the work.
void require_right_answer(bool right, const pb::KernelJob& job);
// For a job whose case this kernel lacks.
Error unknown_variant(const pb::KernelJob& job);

// `Rounds` takes a count, does that many rounds, and says whether their answer was right.
template <typename Rounds>
class RepeatedKernel final : public Kernel {
 public:
  RepeatedKernel(const pb::KernelJob& job, uint64_t ops_per_round, Rounds rounds)
      : job_(job), ops_per_round_(ops_per_round), rounds_(std::move(rounds)) {}

  TimedBatch run(uint64_t rounds) override {
    bool right = false;
    const Nanos elapsed = time_of([&] { right = rounds_(rounds); });
    require_right_answer(right, job_);
    return {elapsed, rounds * ops_per_round_, 0};
  }

 private:
  const pb::KernelJob& job_;
  uint64_t ops_per_round_;
  Rounds rounds_;
};

template <typename Rounds>
std::unique_ptr<Task> repeat_rounds(const KernelSetup& setup, uint64_t ops_per_round, Rounds rounds,
                                    double resolution_ns = kPicosecond) {
  return in_batches(
      std::make_unique<RepeatedKernel<Rounds>>(setup.job, ops_per_round, std::move(rounds)), setup,
      resolution_ns);
}

}  // namespace lockstep
