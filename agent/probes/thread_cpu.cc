#include "agent/probes/thread_cpu.h"

#include <ctime>

#include "agent/probes/kernel_text.h"

namespace lockstep {

ThreadCpu read_thread_cpu() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  const std::vector<uint64_t> schedule = read_numbers("/proc/thread-self/schedstat");
  return {.running = std::chrono::seconds(used.tv_sec) + Nanos(used.tv_nsec),
          .waiting = Nanos(schedule.size() > 1 ? schedule[1] : 0)};
}

}  // namespace lockstep
