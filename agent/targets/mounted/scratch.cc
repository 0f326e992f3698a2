#include "agent/targets/mounted/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>
#include <thread>

#include "agent/probes/mounts.h"
#include "agent/targets/mounted/directory.h"
#include "common/error.h"
#include "common/random.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

// Returns whether nothing but a user's entries and the marker is left.
bool remove_own_entries(int directory, const std::string& path, RunContext& context) {
  bool settled = true;
  for_each_entry(directory, path, [&](const std::string& name, unsigned char type) {
    // NFS keeps a removed file under such a name for as long as it is open.
    if (name.starts_with(".nfs")) settled = false;
    if (!is_own_name(name) || (type != DT_REG && type != DT_DIR)) return;
    const std::string entry = path + "/" + name;
    if (type == DT_DIR) {
      const Descriptor inner = open_subdirectory(directory, name);
      if (inner && !remove_own_entries(inner.get(), entry, context)) settled = false;
    }
    if (::unlinkat(directory, name.c_str(), type == DT_DIR ? AT_REMOVEDIR : 0) < 0 &&
        errno != ENOENT && errno != ENOTEMPTY) {
      throw os_error("remove", entry);
    }
    context.show_life();
  });
  return settled;
}

// Every agent of a run locks the same byte of the marker, so any other lock is another run's.
// The offset is small enough for every NFS lock manager.
off_t marker_byte_of(const std::string& run_id) {
  return 1 + static_cast<off_t>(hash_text(run_id) >> 34);
}

// A length of 0 reaches to the end. False on a file system without locks.
bool is_range_locked(int marker, off_t start, off_t length) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  return ::fcntl(marker, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

// Whether every user of the file is on this machine, unless it is exported.
bool has_only_local_users(int file) {
  static const std::set<std::string> kTypes = {"ext2", "ext3",  "ext4",  "xfs", "btrfs",
                                               "f2fs", "tmpfs", "ramfs", "zfs", "overlay"};
  return kTypes.contains(mount_of(file).type);
}

Occupancy occupancy_of(int marker, const std::string& path) {
  struct statx status{};
  checked(::statx(marker, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status), "examine",
          path);
  return static_cast<Occupancy>(status.stx_size);
}

// It holds nothing open, which would stand in the way of a remount.
class MountedMarker final : public Marker {
 public:
  MountedMarker(const std::string& directory, const Permissions& permissions)
      : path_(directory + "/" + kScratchMarker), permissions_(permissions) {}

  Occupancy read() override { return occupancy_of(open(O_PATH).get(), path_); }
  void write(Occupancy occupancy) override {
    checked(::ftruncate(open(O_WRONLY | O_NONBLOCK).get(), static_cast<off_t>(occupancy)), "write",
            path_);
  }

 private:
  // No link that someone has put in its place may lead to a user's file.
  Descriptor open(int flags) const {
    const std::filesystem::path path = path_;
    const Descriptor directory = permissions_.open(path.parent_path(), O_PATH | O_DIRECTORY);
    Descriptor file(checked(
        ::openat(directory.get(), kScratchMarker, flags | O_NOFOLLOW | O_CLOEXEC), "open", path_));
    struct stat status{};
    checked(::fstat(file.get(), &status), "examine", path_);
    const bool is_plain = S_ISREG(status.st_mode) && status.st_nlink <= 1;
    occupancy_of_marker(path_, is_plain ? std::optional<uint64_t>(status.st_size) : std::nullopt);
    return file;
  }

  std::string path_;
  const Permissions& permissions_;
};

}  // namespace

bool lock_marker(int marker, const RunContext& context) {
  const off_t own = marker_byte_of(context.run_id());
  struct flock byte{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = own, .l_len = 1};
  // A file system without locks can still be measured.
  ::fcntl(marker, F_OFD_SETLK, &byte);
  return !is_range_locked(marker, 0, own) && !is_range_locked(marker, own + 1, 0);
}

Scratch::Scratch(int parent, const std::string& parent_path, const std::string& name,
                 RunContext& context)
    : parent_(parent),
      name_(name),
      path_(std::filesystem::path(parent_path) / name),
      context_(context) {
  require_scratch_name(name);
}

void Scratch::make(bool keep) {
  if (::mkdirat(parent_, name_.c_str(), 0777) < 0) {
    if (errno != EEXIST || !keep) throw os_error("create", path_).as_bad_input();
    // Another agent may have just made it, and not yet its marker.
    const Instant deadline = monotonic_now() + 1s;
    while (!exists() && monotonic_now() < deadline) std::this_thread::sleep_for(5ms);
    hold(open().get(), keep);
    return;
  }
  const Descriptor directory = open_subdirectory(parent_, name_);
  if (!directory || !Descriptor(::openat(directory.get(), kScratchMarker,
                                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {
    const int error = errno;
    ::unlinkat(parent_, name_.c_str(), AT_REMOVEDIR);
    throw os_error("create a file in", path_, error).as_bad_input();
  }
  hold(directory.get(), keep);
}

void Scratch::hold(int directory, bool keep) {
  Descriptor marker(checked(::openat(directory, kScratchMarker, O_RDONLY | O_NOFOLLOW | O_CLOEXEC),
                            "open the marker in", path_));
  if (!lock_marker(marker.get(), context_)) {
    throw bad_input(fmt::format(
        "another run is using {}; wait for it to end, or give --keep another name", path_));
  }
  const Occupancy if_local = keep ? Occupancy::kLocalRunThatKeeps : Occupancy::kLocalRun;
  const bool lock_tells = has_only_local_users(marker.get()) && is_locked();
  context_.state<MarkerKeeper>().hold(
      path_, std::make_shared<MountedMarker>(path_, context_.permissions()),
      lock_tells ? if_local : Occupancy::kRemoteRun);
  auto& held = context_.state<HeldMarkers>();
  const std::scoped_lock lock(held.mutex);
  held.by_path[path_] = std::move(marker);
}

Descriptor Scratch::open_if_ours() const {
  Descriptor directory = open_subdirectory(parent_, name_);
  struct stat marker{};
  if (directory && ::fstatat(directory.get(), kScratchMarker, &marker, AT_SYMLINK_NOFOLLOW) == 0) {
    return S_ISREG(marker.st_mode) ? std::move(directory) : Descriptor();
  }
  if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) throw os_error("open", path_);
  return {};
}

Descriptor Scratch::open() const {
  Descriptor directory = open_if_ours();
  if (!directory) {
    throw bad_input(fmt::format(
        "{} is gone, or is not a directory that Lockstep made; move it away or use another name",
        path_));
  }
  return directory;
}

Descriptor Scratch::open_marker() const {
  return Descriptor(
      checked(::openat(open().get(), kScratchMarker, O_RDONLY | O_NOFOLLOW | O_CLOEXEC),
              "open the marker in", path_));
}

bool Scratch::is_locked() const { return is_range_locked(open_marker().get(), 0, 0); }

// A run sets its value after it has locked, and clears it before it unlocks.
bool Scratch::is_abandoned() const {
  const Descriptor marker = open_marker();
  const auto is_local_run = [&] {
    return occupancy_of(marker.get(), path_) == Occupancy::kLocalRun;
  };
  return is_local_run() && !is_locked() && is_local_run() && has_only_local_users(marker.get());
}

std::unique_ptr<Marker> Scratch::doubtful_marker() const {
  const Descriptor marker = open_marker();
  const Occupancy occupancy = occupancy_of(marker.get(), path_);
  const bool lock_tells = occupancy < Occupancy::kRemoteRun && has_only_local_users(marker.get());
  if (occupancy == Occupancy::kNobody || lock_tells) return nullptr;
  return std::make_unique<MountedMarker>(path_, context_.permissions());
}

void Scratch::leave() {
  context_.state<MarkerKeeper>().release(path_);
  auto& held = context_.state<HeldMarkers>();
  const std::scoped_lock lock(held.mutex);
  held.by_path.erase(path_);
}

void Scratch::remove() {
  leave();
  const Descriptor directory = open_if_ours();
  if (!directory) return;
  // A listing may miss entries that are removed or renamed under it, so the second pass decides.
  remove_own_entries(directory.get(), path_, context_);
  if (!remove_own_entries(directory.get(), path_, context_)) {
    throw Error(
        ExitStatus::kFailed,
        fmt::format("{} holds files that are still open; run 'lockstep clean' later", path_),
        EBUSY);
  }
  size_t entries = 0;
  for_each_entry(directory.get(), path_, [&](const std::string&, unsigned char) { ++entries; });
  if (entries > 1) return;
  ::unlinkat(directory.get(), kScratchMarker, 0);
  if (::unlinkat(parent_, name_.c_str(), AT_REMOVEDIR) < 0 && errno != ENOTEMPTY &&
      errno != ENOENT) {
    throw os_error("remove", path_);
  }
}

}  // namespace lockstep
