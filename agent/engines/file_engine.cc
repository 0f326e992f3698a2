#include "agent/engines/file_engine.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/error.h"

namespace lockstep {

std::unique_ptr<Engine> make_file_engine(OpenFile file) {
#define LOCKSTEP_ENGINE_MAKER(name, ...) {#name, make_##name##_engine},
  static const std::map<std::string, std::unique_ptr<Engine> (*)(OpenFile)> kEngines = {
      LOCKSTEP_FILE_ENGINES(LOCKSTEP_ENGINE_MAKER)};
#undef LOCKSTEP_ENGINE_MAKER
  const std::string& name = file.job.engine().name();
  const auto engine = kEngines.find(name);
  if (engine == kEngines.end()) {
    throw bad_input(fmt::format("the engine '{}' cannot work on {}", name, file.path));
  }
  return engine->second(std::move(file));
}

void FileEngine::flush() { checked(::fsync(fd()), "flush", file_.path); }

void FileEngine::flush_data() { checked(::fdatasync(fd()), "flush", file_.path); }

void FileEngine::evict() {
  // The advice skips dirty pages without a word. A read-only file system refuses the fsync, and
  // has none.
  if (::fsync(fd()) < 0 && errno != EINVAL && errno != EROFS) throw os_error("flush", file_.path);
  const int error = ::posix_fadvise(fd(), 0, 0, POSIX_FADV_DONTNEED);
  if (error != 0) throw os_error("evict", file_.path, error);
}

void FileEngine::close() { checked(::close(file_.descriptor.release()), "close", file_.path); }

void FileEngine::lock(LockMode mode, uint64_t offset, uint64_t length) {
  constexpr std::array<short, 3> kTypes = {F_RDLCK, F_WRLCK, F_UNLCK};
  struct flock range{.l_type = kTypes.at(static_cast<size_t>(mode)),
                     .l_whence = SEEK_SET,
                     .l_start = static_cast<off_t>(offset),
                     .l_len = static_cast<off_t>(length)};
  // Classic locks belong to the process, so its workers would never exclude each other.
  checked(::fcntl(fd(), F_OFD_SETLKW, &range), "lock", file_.path);
}

void FileEngine::fail(const Operation& operation, ssize_t result) const {
  const std::string& path = file_of(operation).path;
  if (result == 0 && !operation.writes()) {
    throw cut_short(fmt::format("{} ends before offset {}; find what truncated it", path,
                                operation.offset + operation.length));
  }
  throw os_error(operation.writes() ? "write" : "read",
                 fmt::format("{} at offset {}", path, operation.offset),
                 result == 0 ? ENOSPC : static_cast<int>(-result));
}

void FileEngine::transfer_positioned(const Operation& operation, size_t moved) const {
  const int descriptor = file_of(operation).descriptor.get();
  transfer_all(
      operation,
      [&](std::byte* buffer, size_t length, off_t offset) {
        return operation.writes() ? ::pwrite(descriptor, buffer, length, offset)
                                  : ::pread(descriptor, buffer, length, offset);
      },
      moved);
}

}  // namespace lockstep
