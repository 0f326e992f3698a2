#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>

#include "agent/engines/engine.h"
#include "common/descriptor.h"
#include "common/engines.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// What an engine is made from.
struct OpenFile {
  Descriptor descriptor;
  // For messages.
  std::string path;
  const pb::FileJob& job;
  // The worker's part of the file begins here.
  uint64_t offset = 0;
  bool writable = false;
  // Every operation's buffer lies in here.
  std::span<std::byte> buffers;
};

// The base of the engines that work on a file descriptor.
class FileEngine : public Engine {
 public:
  explicit FileEngine(OpenFile file) : file_(std::move(file)) {}

  void flush() override;
  void flush_data() override;
  void evict() override;
  void close() override;
  void lock(LockMode mode, uint64_t offset, uint64_t length) override;
  const OpenFile* open_file() const override { return &file_; }

 protected:
  const OpenFile& file() const { return file_; }
  int fd() const { return file_.descriptor.get(); }
  const OpenFile& file_of(const Operation& operation) const {
    return operation.elsewhere == nullptr ? file_ : *operation.elsewhere;
  }

  // For a call that moved nothing: `result` is 0 at the end of the file, or else -errno.
  [[noreturn]] void fail(const Operation& operation, ssize_t result) const;

  // Repeats `call(buffer, length, offset)`, which acts like pread, until all is moved.
  template <typename Call>
  void transfer_all(const Operation& operation, Call call, size_t moved = 0) const {
    while (moved < operation.length) {
      const ssize_t result = call(operation.buffer + moved, operation.length - moved,
                                  static_cast<off_t>(operation.offset + moved));
      if (result > 0) [[likely]] {
        moved += result;
      } else if (result == 0 || errno != EINTR) {
        fail(operation, result == 0 ? 0 : -errno);
      }
    }
  }
  // Moves the rest of the operation with pread or pwrite.
  void transfer_positioned(const Operation& operation, size_t moved = 0) const;
  // Takes a queue's result for the operation: its bytes, which may be too few, or -errno.
  void finish(const Operation& operation, ssize_t result) const {
    if (result == static_cast<ssize_t>(operation.length)) [[likely]]
      return;
    if (result <= 0) fail(operation, result);
    transfer_positioned(operation, result);
  }

 private:
  OpenFile file_;
};

// The engine that the job names, from the table of engines.
std::unique_ptr<Engine> make_file_engine(OpenFile file);

#define LOCKSTEP_DECLARE_ENGINE(name, ...) \
  std::unique_ptr<Engine> make_##name##_engine(OpenFile file);
LOCKSTEP_FILE_ENGINES(LOCKSTEP_DECLARE_ENGINE)
#undef LOCKSTEP_DECLARE_ENGINE

}  // namespace lockstep
