#pragma once

#include <cstddef>
#include <exception>
#include <string>

namespace lockstep {

// gRPC hangs or aborts when it cannot start a thread, so the room for them is proved beforehand.

// What gRPC and the service start, and a runner with one worker.
size_t threads_of_an_agent();
// Throws unless this process can start that many more threads.
void require_thread_room(size_t threads);
// The same for threads of other processes, which take none of this one's address space.
void require_task_room(size_t threads);
// Under ulimit -v, keeps malloc from reserving 64 MiB for each thread. Call it before any starts.
void spare_address_space();
// The exception's text or, if it only says that threads or memory ran out, which limit to raise.
std::string explain_shortage(const std::exception& error);

}  // namespace lockstep
