#pragma once

namespace lockstep {

// Of the calling thread and those that it starts, as nice and ionice take them. 0 changes nothing.
void set_thread_priorities(int nice, unsigned io_priority);

}  // namespace lockstep
