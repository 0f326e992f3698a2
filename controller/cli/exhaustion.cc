#include "controller/cli/exhaustion.h"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <new>
#include <string_view>

#include "common/error.h"

namespace lockstep {
namespace {

constexpr std::string_view kOutOfMemory =
    "out of memory; raise the limit (ulimit -v), or ask for less at once";
constexpr std::string_view kOutOfThreads =
    "cannot start a thread; raise the limits on processes and memory (ulimit -u, ulimit -v)";

// It needs neither memory nor a thread.
[[noreturn]] void say_and_end(std::string_view message) {
  for (const std::string_view piece : {std::string_view("lockstep: "), message, {"\n"}}) {
    if (::write(STDERR_FILENO, piece.data(), piece.size()) < 0) break;
  }
  std::_Exit(static_cast<int>(ExitStatus::kFailed));
}

}  // namespace

void end_on_exhaustion() {
  // Each further arena would reserve 64 MiB of address space for a thread that is mostly idle.
  ::mallopt(M_ARENA_MAX, 1);
  static const std::terminate_handler kUsual = std::set_terminate([] {
    try {
      if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      say_and_end(kOutOfMemory);
    } catch (...) {
      // The usual handler names it.
    }
    kUsual();
  });
}

}  // namespace lockstep

// gRPC ignores a thread that fails to start, and later waits for it for ever. The linker sends its
// calls here.
extern "C" decltype(pthread_create) __real_pthread_create;
extern "C" int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*body)(void*), void* argument) {
  if (__real_pthread_create(thread, attributes, body, argument) == 0) return 0;
  lockstep::say_and_end(lockstep::kOutOfThreads);
}
