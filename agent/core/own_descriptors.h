#pragma once

#include <linux/close_range.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace lockstep {

// While threads share a table of descriptors, each open and close takes its lock, and every call
// counts a reference to its file, which is 6% of a small cached read. What this thread opens from
// now on is for it alone.
inline void take_own_descriptor_table() {
  // Closes nothing. Containers often forbid unshare(), and an old kernel may refuse this too.
  ::syscall(__NR_close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE);
}

}  // namespace lockstep
