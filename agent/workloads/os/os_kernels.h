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
