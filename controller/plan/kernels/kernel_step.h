#pragma once

#include "controller/plan/kernels/kernel_layout.h"
#include "controller/plan/plan.h"

namespace lockstep {

// A step for each choice. They must all come from one command.
Plan make_kernel_steps(const std::vector<KernelChoice>& choices);

}  // namespace lockstep
