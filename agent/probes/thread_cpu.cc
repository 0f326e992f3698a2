#include "agent/probes/thread_cpu.h"

#include <ctime>

#include "agent/probes/kernel_text.h"

namespace lockstep {

Nanos thread_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Nanos(used.tv_nsec);
}

ThreadCpu read_thread_cpu() {
  const Nanos running = thread_cpu_time();
  const std::vector<uint64_t> schedule = read_numbers("/proc/thread-self/schedstat");
  return {.running = running, .waiting = Nanos(schedule.size() > 1 ? schedule[1] : 0)};
}

}  // namespace lockstep
