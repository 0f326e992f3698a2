#include "agent/workloads/disk/priorities.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "common/error.h"

namespace lockstep {

void set_thread_priorities(int nice, unsigned io_priority) {
  constexpr int kOfOneThread = 1;
  const int by = nice == 0 ? 0 : ::getpriority(PRIO_PROCESS, 0) + nice;
  if ((nice == 0 || ::setpriority(PRIO_PROCESS, 0, by) == 0) &&
      (io_priority == 0 || ::syscall(SYS_ioprio_set, kOfOneThread, 0, io_priority) == 0)) {
    return;
  }
  if (errno != EPERM && errno != EACCES) throw os_error("set", "a worker's priority");
  throw bad_input("this agent may not raise a priority; give it CAP_SYS_NICE, or ask for less");
}

}  // namespace lockstep
