#pragma once

#include "common/clock.h"

namespace lockstep {

// The calling thread's time so far on a CPU, and in the queue for one.
struct ThreadCpu {
  Nanos running{0};
  Nanos waiting{0};
};
ThreadCpu read_thread_cpu();
// Only its `running`, for one system call.
Nanos thread_cpu_time();

}  // namespace lockstep
