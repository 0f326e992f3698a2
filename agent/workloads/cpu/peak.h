#pragma once

#include "agent/workloads/kernels/kernel.h"
#include "agent/workloads/kernels/vector_loops.h"

namespace lockstep {

// The calling thread's real clock rate, turbo included, from a chain of one-cycle additions. It
// takes about 3 ms, and gives 0 on an architecture where an addition's time isn't known.
double measure_clock_hz();

enum class Arithmetic : uint8_t { kFloat, kInteger };

// Adds to the outcome the most that the job's threads could do with instructions of that many
// lanes, and what that assumes; for a core whose design isn't known, that the peak is unknown.
void describe_peak(const KernelSetup& setup, const VectorLoops& loops, Arithmetic arithmetic,
                   size_t lanes);

}  // namespace lockstep
