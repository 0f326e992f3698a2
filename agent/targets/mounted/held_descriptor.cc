#include "agent/targets/mounted/held_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <algorithm>
#include <cerrno>

namespace lockstep {
namespace {

class HeldDescriptor final : public ProgramFile {
 public:
  explicit HeldDescriptor(Descriptor file) : file_(std::move(file)) {}

  int64_t perform(Tree& /*tree*/, const FileCall& call, std::span<std::byte> data,
                  ProgramFile* sink) override {
    const int64_t result = call_kernel(call, data, static_cast<HeldDescriptor*>(sink));
    return result < 0 ? -errno : result;
  }

 private:
  int64_t call_kernel(const FileCall& call, std::span<std::byte> data, const HeldDescriptor* sink) {
    const int fd = file_.get();
    const auto offset = static_cast<off_t>(call.offset);
    const auto length = static_cast<off_t>(call.length);
    switch (call.kind) {
      case CallKind::kRead:
        return ::pread(fd, data.data(), data.size(), offset);
      case CallKind::kWrite:
        return ::pwrite(fd, data.data(), data.size(), offset);
      case CallKind::kCopy:
        return copy(offset, sink->file_.get(), static_cast<off_t>(call.value), data);
      case CallKind::kFlush:
        return call.value == 0 ? ::fsync(fd) : ::fdatasync(fd);
      case CallKind::kTruncate:
        return ::ftruncate(fd, length);
      case CallKind::kAllocate:
        return allocate(offset, length, call.value != 0);
      case CallKind::kLock:
        return lock(offset, length, static_cast<LockRequest>(call.value));
      case CallKind::kFstat: {
        struct stat status{};
        return ::fstat(fd, &status);
      }
      case CallKind::kFsetattr:
        return ::futimens(fd, nullptr);
      case CallKind::kList:
        return list(call.length == 0);
      default:
        return ::close(file_.release());
    }
  }

  // Where the file system cannot copy, a program does it by itself.
  int64_t copy(off_t from, int sink, off_t to, std::span<std::byte> data) const {
    const ssize_t copied = ::copy_file_range(file_.get(), &from, sink, &to, data.size(), 0);
    if (copied >= 0 ||
        (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP && errno != EXDEV))
      return copied;
    const ssize_t got = ::pread(file_.get(), data.data(), data.size(), from);
    return got <= 0 ? got : ::pwrite(sink, data.data(), got, to);
  }

  int allocate(off_t offset, off_t length, bool keeps_size) const {
    const int result =
        ::fallocate(file_.get(), keeps_size ? FALLOC_FL_KEEP_SIZE : 0, offset, length);
    return result < 0 && errno == EOPNOTSUPP ? 0 : result;
  }

  // The calls are in their recorded order already, so only the cost of asking matters.
  int lock(off_t offset, off_t length, LockRequest request) const {
    struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = length};
    if (request == LockRequest::kUnlock) range.l_type = F_UNLCK;
    if (request == LockRequest::kShared) range.l_type = F_RDLCK;
    ::fcntl(file_.get(), request == LockRequest::kTest ? F_OFD_GETLK : F_OFD_SETLK, &range);
    return 0;
  }

  // Our names have other lengths, so the call that found the end may have more to read.
  int list(bool to_end) const {
    std::array<char, 32768> batch;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    long filled = 0;
    while ((filled = ::syscall(SYS_getdents64, file_.get(), batch.data(), batch.size())) > 0 &&
           to_end) {
    }
    return filled < 0 && errno != ENOENT ? -1 : 0;
  }

  Descriptor file_;
};

}  // namespace

int open_flags_for(uint64_t flags) {
  constexpr auto kFlags =
      std::to_array<std::pair<uint64_t, int>>({{open_flag::kCreate, O_CREAT},
                                               {open_flag::kExclusive, O_EXCL},
                                               {open_flag::kTruncate, O_TRUNC},
                                               {open_flag::kAppend, O_APPEND},
                                               {open_flag::kDirect, O_DIRECT},
                                               {open_flag::kDataSync, O_DSYNC},
                                               {open_flag::kSync, O_SYNC},
                                               {open_flag::kDirectory, O_DIRECTORY}});
  int all = (flags & open_flag::kWrite) == 0  ? O_RDONLY
            : (flags & open_flag::kRead) == 0 ? O_WRONLY
                                              : O_RDWR;
  for (const auto& [ours, theirs] : kFlags) all |= (flags & ours) != 0 ? theirs : 0;
  return all;
}

std::unique_ptr<ProgramFile> hold_descriptor(Descriptor file) {
  return std::make_unique<HeldDescriptor>(std::move(file));
}

}  // namespace lockstep
