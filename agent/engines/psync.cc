#include <sys/syscall.h>

#include "agent/engines/file_engine.h"

namespace lockstep {
namespace {

// In a program with threads, libc's pread spends two atomic operations on cancellation. And the
// kernel's defences against speculation can make the CPU mispredict every return that follows a
// system call, so even the call to syscall() shows in a cached read.
inline ssize_t positioned_call(long call, int fd, std::byte* buffer, size_t length, off_t offset) {
#ifdef __x86_64__
  asm volatile("mov %[offset], %%r10; syscall"
               : "+a"(call)
               : "D"(long{fd}), "S"(buffer), "d"(length), [offset] "r"(offset)
               : "rcx", "r10", "r11", "memory");
  if (call >= 0) [[likely]]
    return call;
  errno = static_cast<int>(-call);
  return -1;
#else
  return ::syscall(call, fd, buffer, length, offset);
#endif
}

class PsyncEngine final : public FileEngine {
 public:
  using FileEngine::FileEngine;

  bool submit(Operation& operation) override {
    const long call = operation.writes() ? SYS_pwrite64 : SYS_pread64;
    transfer_all(operation, [&](std::byte* buffer, size_t length, off_t offset) {
      return positioned_call(call, fd(), buffer, length, offset);
    });
    return true;
  }
};

}  // namespace

std::unique_ptr<Engine> make_psync_engine(OpenFile file) {
  return std::make_unique<PsyncEngine>(std::move(file));
}

}  // namespace lockstep
