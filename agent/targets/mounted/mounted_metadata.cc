#include "agent/targets/mounted/mounted_metadata.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>

#include "agent/targets/mounted/directory.h"
#include "common/error.h"

namespace lockstep {
namespace {

// Every call is relative to the open directory, so that no time goes to walking the target's path.
class MountedMetadata final : public Metadata {
 public:
  MountedMetadata(Descriptor directory, std::string path)
      : directory_(std::move(directory)), path_(std::move(path)) {}

  void make_directory(const std::string& name) override {
    check(::mkdirat(fd(), name.c_str(), 0777), "create", name);
  }

  void remove_directory(const std::string& name) override {
    check(::unlinkat(fd(), name.c_str(), AT_REMOVEDIR), "remove", name);
  }

  void create(const std::string& name, std::span<const std::byte> content) override {
    Descriptor file(
        check(::openat(fd(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create",
              name));
    while (!content.empty()) {
      content = content.subspan(
          check(::write(file.get(), content.data(), content.size()), "write", name));
    }
    // NFS reports a failed write only here.
    check(::close(file.release()), "close", name);
  }

  void stat(const std::string& name) override {
    // A network file system must ask its server, and not answer from this host's cache.
    constexpr int kFlags = AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC;
    struct statx status{};
    check(::statx(fd(), name.c_str(), kFlags, STATX_BASIC_STATS, &status), "examine", name);
  }

  void open(const std::string& name, std::span<std::byte> content) override {
    const Descriptor file(
        check(::openat(fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "open",
              name));
    while (!content.empty()) {
      const ssize_t got = check(::read(file.get(), content.data(), content.size()), "read", name);
      if (got == 0) {
        throw failure(fmt::format(
            "{}/{} is shorter than it was written; check the file system and what else uses it",
            path_, name));
      }
      content = content.subspan(got);
    }
  }

  void rename(const std::string& from, const std::string& to) override {
    check(::renameat(fd(), from.c_str(), fd(), to.c_str()), "rename", from);
  }

  void unlink(const std::string& name) override {
    check(::unlinkat(fd(), name.c_str(), 0), "remove", name);
  }

  size_t list_next() override {
    size_t count = 0;
    while (count == 0) {
      const ssize_t size =
          checked(::syscall(SYS_getdents64, fd(), batch_.data(), batch_.size()), "list", path_);
      if (size == 0) {
        checked(::lseek(fd(), 0, SEEK_SET), "list", path_);
        break;
      }
      for (ssize_t at = 0; at < size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(&batch_[at]);
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") ++count;
        at += entry->d_reclen;
      }
    }
    return count;
  }

  // An fsync of the directory would leave the new files' inodes and contents in memory.
  void flush() override { checked(::syncfs(fd()), "flush", path_); }

 private:
  int fd() const { return directory_.get(); }

  // Builds the path only on failure, since the timed loop must not allocate.
  template <typename Result>
  Result check(Result result, std::string_view operation, const std::string& name) const {
    if (result >= 0) [[likely]]
      return result;
    const int error = errno;
    throw os_error(operation, path_ + "/" + name, error);
  }

  Descriptor directory_;
  std::string path_;
  // As much as the C library's readdir asks for.
  alignas(dirent64) std::array<char, 32768> batch_{};
};

}  // namespace

std::unique_ptr<Metadata> open_mounted_metadata(const Scratch& scratch,
                                                const std::string& directory) {
  const Descriptor parent = scratch.open();
  const std::string path = scratch.path() + "/" + directory;
  if (::mkdirat(parent.get(), directory.c_str(), 0777) < 0 && errno != EEXIST) {
    throw os_error("create", path);
  }
  Descriptor opened = open_subdirectory(parent.get(), directory);
  if (!opened) throw os_error("open", path);
  return std::make_unique<MountedMetadata>(std::move(opened), path);
}

}  // namespace lockstep
