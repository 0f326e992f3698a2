#pragma once

#include "controller/families/kernels/kernel_layout.h"
#include "controller/model/plan.h"

namespace lockstep {

// A step for each choice. They must all come from one command.
Plan make_kernel_steps(const std::vector<KernelChoice>& choices);

}  // namespace lockstep
