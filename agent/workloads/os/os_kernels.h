#pragma once

#include "agent/workloads/kernels/kernel.h"

namespace lockstep {

std::unique_ptr<Task> make_timer_task(const KernelSetup& setup);
std::unique_ptr<Task> make_loop_task(const KernelSetup& setup);
std::unique_ptr<Task> make_call_task(const KernelSetup& setup);
std::unique_ptr<Task> make_syscall_task(const KernelSetup& setup);
std::unique_ptr<Task> make_spawn_task(const KernelSetup& setup);
std::unique_ptr<Task> make_switch_task(const KernelSetup& setup);

bool has_cycle_counter();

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
std::unique_ptr<Task> repeat_rounds(const KernelSetup& setup, uint64_t ops_per_round,
                                    Rounds rounds) {
  return in_batches(
      std::make_unique<RepeatedKernel<Rounds>>(setup.job, ops_per_round, std::move(rounds)), setup);
}

// Times an operation that says whether its own answer was right.
template <typename Operation>
std::unique_ptr<Task> repeat_operation(const KernelSetup& setup, Operation operation) {
  return repeat_rounds(setup, 1, [once = std::move(operation)](uint64_t rounds) mutable {
    for (; rounds > 0; --rounds) {
      if (!once()) return false;
    }
    return true;
  });
}

}  // namespace lockstep
