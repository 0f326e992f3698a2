#pragma once

#include "agent/workloads/kernels/kernel.h"

namespace lockstep {

std::unique_ptr<Task> make_flops_task(const KernelSetup& setup);
std::unique_ptr<Task> make_intops_task(const KernelSetup& setup);
std::unique_ptr<Task> make_linpack_task(const KernelSetup& setup);

// VectorLoops::i32 in general-purpose registers.
uint32_t mix_scalar_chains(uint64_t steps, uint32_t seed);

}  // namespace lockstep
