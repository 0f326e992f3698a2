#pragma once

#include <functional>
#include <string>
#include <vector>

#include "controller/trace/thread_clocks.h"

namespace lockstep {

// Runs the command under strace, on our terminal, and returns its status as a shell would. Each
// line of the trace goes to `take`, which returns the process that our signals are for, or 0.
int run_traced(const std::vector<std::string>& command,
               const std::function<int(std::string_view)>& take);

// By tracing a program that does nothing but call the kernel.
TracerCost measure_tracer_cost();

}  // namespace lockstep
