#include "agent/targets/mounted/mounted_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>

#include <sys/file.h>
#include <set>
#include "agent/targets/mounted/held_descriptor.h"
#include "agent/targets/mounted/place.h"
#include "agent/targets/mounted/scratch.h"
#include "common/file_job.h"
#include "common/units.h"

namespace lockstep {
namespace {

// openat2, which neither the C library nor older kernel headers have.
int open_without_links(int directory, const char* path, int flags) {
  constexpr long kCall = 437;
  constexpr uint64_t kNoSymlinks = 0x04;
  constexpr uint64_t kBeneath = 0x08;
  const std::array<uint64_t, 3> how = {static_cast<uint64_t>(flags),
                                       (flags & O_CREAT) != 0 ? 0666U : 0U, kNoSymlinks | kBeneath};
  return static_cast<int>(::syscall(kCall, directory, path, how.data(), sizeof how));
}

// The same for an old kernel, or a path that is longer than any call takes.
int open_step_by_step(int directory, std::string_view path, int flags) {
  Descriptor reached;
  std::array<char, 1024> name{};
  while (true) {
    const size_t slash = path.find('/');
    name.at(path.substr(0, slash).copy(name.data(), name.size() - 1)) = '\0';
    const int from = reached ? reached.get() : directory;
    if (slash == std::string_view::npos) return ::openat(from, name.data(), flags, 0666);
    const int next = ::openat(from, name.data(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) return next;
    reached = Descriptor(next);
    path.remove_prefix(slash + 1);
  }
}

class MountedTree final : public Tree {
 public:
  MountedTree(Descriptor root, std::string path, bool direct, bool users,
              const Permissions& permissions)
      : root_(std::move(root)),
        root_path_(std::move(path)),
        direct_(direct),
        spares_times_(users),
        permissions_(permissions),
        has_openat2_(Descriptor(open_without_links(root_.get(), ".", O_PATH | O_CLOEXEC))) {}

  int open(const std::string& path, Use use) override {
    path_ = &path;
    const int access = use == Use::kRead        ? O_RDONLY
                       : use == Use::kUpdate    ? O_RDWR
                       : use == Use::kOverwrite ? O_WRONLY
                                                : O_WRONLY | O_CREAT | O_EXCL;
    const int flags = access | (direct_ ? O_DIRECT : 0);
    int fd = open_beneath(path, flags);
    if (fd < 0 && errno == ELOOP && spares_times_ && use == Use::kRead)
      fd = open_linked(path, flags);
    const int number = fd < 0 ? errno : 0;
    file_ = Descriptor(fd);
    if (number == EINVAL && direct_) {
      throw bad_input(
          fmt::format("the file system of {} has no direct I/O; drop --direct", root_path_));
    }
    return number;
  }

  std::optional<uint64_t> size() override {
    struct stat status{};
    check(::fstat(file_.get(), &status), "examine", *path_);
    return S_ISREG(status.st_mode) ? std::optional<uint64_t>(status.st_size) : std::nullopt;
  }

  size_t read(std::span<std::byte> data, uint64_t offset) override {
    return check(::pread(file_.get(), data.data(), data.size(), static_cast<off_t>(offset)), "read",
                 *path_);
  }

  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    return check(::pwrite(file_.get(), data.data(), data.size(), static_cast<off_t>(offset)),
                 "write", *path_);
  }

  // NFS reports a failed write only here.
  void close() override { check(::close(file_.release()), "close", *path_); }

  void stat(const std::string& path) override {
    // A network file system must ask its server, and not answer from this host's cache.
    constexpr int kFlags = AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC;
    struct statx status{};
    check(::statx(root_.get(), path.c_str(), kFlags, STATX_BASIC_STATS, &status), "examine", path);
  }

  void access(const std::string& path) override {
    check(::faccessat(root_.get(), path.c_str(), R_OK, 0), "examine", path);
  }

  // By its name, it would follow a link.
  void chmod(const std::string& path, uint32_t mode) override {
    const Descriptor file(check(open_beneath(path, O_RDONLY), "open", path));
    check(::fchmod(file.get(), mode), "change the mode of", path);
  }

  void rename(const std::string& from, const std::string& to) override {
    check(::renameat(root_.get(), from.c_str(), root_.get(), to.c_str()), "rename", from);
  }

  void unlink(const std::string& path) override {
    check(::unlinkat(root_.get(), path.c_str(), 0), "remove", path);
  }

  bool make_directory(const std::string& path) override {
    if (::mkdirat(root_.get(), path.c_str(), 0777) == 0) return true;
    if (errno == EEXIST) return false;
    throw error("create", path, errno);
  }

  int link(const std::string& from, const std::string& to) override {
    return ::linkat(root_.get(), from.c_str(), root_.get(), to.c_str(), 0) == 0 ? 0 : errno;
  }

  // Classic locks belong to the process, so its workers would never exclude each other.
  int try_lock(Lock kind) override {
    struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 4 * kKiB};
    const int result = kind == Lock::kWholeFile ? ::flock(file_.get(), LOCK_EX | LOCK_NB)
                                                : ::fcntl(file_.get(), F_OFD_SETLK, &range);
    if (result == 0) return 0;
    return errno == EACCES ? EAGAIN : errno;
  }

  void remove_directory(const std::string& path) override {
    check(::unlinkat(root_.get(), path.c_str(), AT_REMOVEDIR), "remove", path);
  }

  int list(const std::string& path, const Visit& visit) override {
    const Descriptor directory(open_beneath(path, O_RDONLY | O_DIRECTORY));
    if (!directory) return errno;
    if (spares_times_ && path != "." && is_another_mount(directory.get())) return EXDEV;
    const auto take = [&](const dirent64& entry) {
      const Entry kind = kind_of(directory.get(), entry);
      const bool is_linked =
          kind == Entry::kSpecial && spares_times_ && is_first_link(directory.get(), entry.d_name);
      visit(entry.d_name, is_linked ? Entry::kFile : kind);
    };
    ssize_t filled = 0;
    while ((filled = read_batch(directory.get(), take)) > 0) {
    }
    return filled == 0 ? 0 : errno;
  }

  void count_names(const std::function<bool(size_t)>& on_batch) override {
    checked(::lseek(root_.get(), 0, SEEK_SET), "list", root_path_);
    size_t count = 0;
    while (checked(read_batch(root_.get(), [&](const dirent64&) { ++count; }), "list", root_path_) >
           0) {
      if (count > 0 && !on_batch(std::exchange(count, 0))) return;
    }
  }

  void enter(const std::string& directory) override {
    root_ = Descriptor(check(open_beneath(directory, O_RDONLY | O_DIRECTORY), "open", directory));
    root_path_ = name_of(directory);
  }

  std::string name_of(const std::string& path) const override {
    return path == "." ? root_path_ : root_path_ + "/" + path;
  }

  int hold(const std::string& path, uint64_t flags, std::unique_ptr<ProgramFile>& file) override {
    Descriptor opened(open_beneath(path, open_flags_for(flags)));
    if (!opened) return errno;
    file = hold_descriptor(std::move(opened));
    return 0;
  }

  int look_at(const std::string& path) override {
    struct stat status{};
    return ::fstatat(root_.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
  }

  int touch(const std::string& path) override {
    return ::utimensat(root_.get(), path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
  }

  bool has_cache() const override { return true; }

  void start_writing_out(uint64_t offset, uint64_t length) override {
    check(::sync_file_range(file_.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                            SYNC_FILE_RANGE_WRITE),
          "write", *path_);
    // Waiting for what was sent a while ago holds the worker to the device's pace.
    const uint64_t step = sent_bytes_ / kMiB;
    sent_bytes_ += length;
    if (sent_bytes_ / kMiB == step) return;
    Descriptor& oldest = leaving_.at(step % leaving_.size());
    if (oldest)
      check(::sync_file_range(oldest.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE), "write", *path_);
    oldest = Descriptor(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  }

  void flush_file() override { check(::fsync(file_.get()), "flush", *path_); }

  // Where the advice is not taken, the counters will show it.
  void evict_file() override { ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED); }

  void flush_names() override {
    const Descriptor directory(checked(open_beneath(".", O_RDONLY), "open", root_path_));
    // Some file systems have nothing to flush there.
    if (::fsync(directory.get()) < 0 && errno != EINVAL) throw os_error("flush", root_path_);
  }

  void flush_all() override {
    const Descriptor directory(checked(open_beneath(".", O_RDONLY), "open", root_path_));
    checked(::syncfs(directory.get()), "flush", root_path_);
  }

 private:
  // Returns what getdents did.
  template <typename Take>
  ssize_t read_batch(int directory, const Take& take) {
    const ssize_t filled = ::syscall(SYS_getdents64, directory, batch_.data(), batch_.size());
    for (ssize_t at = 0; at < filled;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&batch_[at]);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") take(*entry);
    }
    return filled;
  }

  // Where a link leads, if that is a regular file outside the tree that the agent may read. One
  // inside the tree is read under its own name.
  Descriptor follow(int directory, const char* link) const {
    Descriptor end(::openat(directory, link, O_PATH | O_CLOEXEC));
    struct stat status{};
    if (!end || ::fstat(end.get(), &status) < 0 || !S_ISREG(status.st_mode)) return {};
    const std::string real = real_path_of(end.get());
    const bool is_inside = real.starts_with(real_path_of(root_.get()) + "/");
    return !is_inside && permissions_.may_follow(root_path_, real) ? std::move(end) : Descriptor();
  }

  bool is_first_link(int directory, const char* name) {
    const Descriptor end = follow(directory, name);
    return end && linked_.insert(real_path_of(end.get())).second;
  }

  int open_linked(const std::string& path, int access) const {
    const Descriptor end = follow(root_.get(), path.c_str());
    errno = ELOOP;
    if (!end) return -1;
    Descriptor file = reopen(end.get(), access | O_NOATIME);
    return file ? file.release() : reopen(end.get(), access).release();
  }

  int open_beneath(const std::string& path, int access) const {
    // Without O_NONBLOCK, opening a FIFO that someone put in our way would wait for ever.
    const int flags = access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    const auto attempt = [&](int all) {
      return has_openat2_ && path.size() < PATH_MAX
                 ? open_without_links(root_.get(), path.c_str(), all)
                 : open_step_by_step(root_.get(), path, all);
    };
    const int fd = attempt(spares_times_ ? flags | O_NOATIME : flags);
    // Only a file's owner may ask that its time of access stay.
    return fd < 0 && errno == EPERM && spares_times_ ? attempt(flags) : fd;
  }

  // A btrfs subvolume has a device number of its own, so that decides only on an old kernel.
  bool is_another_mount(int directory) const {
    constexpr uint64_t kMountRoot = 0x2000;
    struct statx status{};
    if (::statx(directory, "", AT_EMPTY_PATH, 0, &status) == 0 &&
        (status.stx_attributes_mask & kMountRoot) != 0) {
      return (status.stx_attributes & kMountRoot) != 0;
    }
    struct stat inner{};
    struct stat outer{};
    return ::fstat(directory, &inner) == 0 && ::fstat(root_.get(), &outer) == 0 &&
           inner.st_dev != outer.st_dev;
  }

  static Entry kind_of(int directory, const dirent64& entry) {
    unsigned type = entry.d_type;
    struct stat status{};
    if (type == DT_UNKNOWN &&
        ::fstatat(directory, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      type = IFTODT(status.st_mode);
    }
    return type == DT_REG ? Entry::kFile : type == DT_DIR ? Entry::kDirectory : Entry::kSpecial;
  }

  // Builds the whole path only on failure, since the timed loop must not allocate.
  template <typename Result>
  Result check(Result result, std::string_view operation, const std::string& path) const {
    if (result >= 0) [[likely]]
      return result;
    throw error(operation, path, errno);
  }

  Descriptor root_;
  std::string root_path_;
  bool direct_;
  // The files are a user's.
  bool spares_times_;
  const Permissions& permissions_;
  bool has_openat2_;
  // The files that listed links have led to.
  std::set<std::string> linked_;
  // For each of the last MiB that were sent on to the device, a file that had a part in it.
  std::array<Descriptor, kWriteBehindBytes / kMiB> leaving_;
  uint64_t sent_bytes_ = 0;
  Descriptor file_;
  const std::string* path_ = nullptr;
  alignas(dirent64) std::array<char, 32768> batch_{};
};

}  // namespace

std::unique_ptr<Tree> open_mounted_tree(const std::string& target, const std::string& scratch,
                                        bool direct, RunContext& context) {
  Descriptor place = open_place(target, O_PATH, context);
  if (scratch.empty())
    return std::make_unique<MountedTree>(std::move(place), target, direct, true,
                                         context.permissions());
  const Scratch own(place.get(), target, scratch, context);
  return std::make_unique<MountedTree>(own.open(), own.path(), direct, false,
                                       context.permissions());
}

}  // namespace lockstep
