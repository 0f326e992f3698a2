#include <sys/syscall.h>

#include "agent/engines/file_engine.h"

namespace lockstep {
namespace {

class PsyncEngine final : public FileEngine {
 public:
  using FileEngine::FileEngine;

  bool submit(Operation& operation) override {
    // In a program with threads, libc's pread spends two atomic operations on cancellation.
    const long call = operation.write ? SYS_pwrite64 : SYS_pread64;
    transfer_all(operation, [&](std::byte* buffer, size_t length, off_t offset) {
      return ::syscall(call, fd(), buffer, length, offset);
    });
    return true;
  }
};

}  // namespace

std::unique_ptr<Engine> make_psync_engine(OpenFile file) {
  return std::make_unique<PsyncEngine>(std::move(file));
}

}  // namespace lockstep
