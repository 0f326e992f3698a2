#include "agent/targets/mounted/named_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/empty.pb.h>
#include <sys/stat.h>

#include <filesystem>

#include "agent/targets/mounted/file_mark.h"
#include "agent/targets/mounted/place.h"
#include "agent/targets/mounted/stragglers.h"
#include "common/random.h"
#include "proto/named_file.pb.h"

namespace lockstep {
namespace {

constexpr int kNamedFileFlags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

// A file that this run made, borrowed or found to be Lockstep's.
struct KnownFile {
  uint64_t identity = 0;
  bool borrowed = false;
};

struct ClaimedPaths {
  std::mutex mutex;
  std::map<std::string, KnownFile> files;
};

struct InodeFacts {
  mode_t mode = 0;
  uint64_t size = 0;
  uint64_t identity = 0;
  dev_t device = 0;
};

InodeFacts inode_facts(int fd, const std::string& path) {
  struct statx status{};
  checked(::statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status), "examine",
          path);
  // Inode numbers are used again, so the time of birth is part of it. The device's number is not,
  // since a remount may change it.
  const bool dated = (status.stx_mask & STATX_BTIME) != 0;
  const uint64_t born = dated ? mix_bits(status.stx_btime.tv_sec) + status.stx_btime.tv_nsec : 0;
  return {.mode = status.stx_mode,
          .size = status.stx_size,
          .identity = mix_bits(mix_bits(status.stx_ino) ^ born) | 1,
          .device = (dev_t{status.stx_dev_major} << 32) | status.stx_dev_minor};
}

Error not_ours_to_change(const std::string& path) {
  return bad_input(
      fmt::format("{} is not a file that Lockstep made, and would be overwritten; remove it or use "
                  "another name",
                  path));
}

// A name in an open directory.
class NamedEntry {
 public:
  NamedEntry(int directory, const std::string& directory_path, const std::string& name,
             RunContext& context)
      : directory_(directory),
        name_(name),
        path_(std::filesystem::path(directory_path) / name),
        context_(context) {
    require_plain_name(name);
  }

  const std::string& path() const { return path_; }

  // Empty unless the name is a regular file itself. A device is not even opened.
  Descriptor open_regular(int flags) const {
    struct stat status{};
    if (::fstatat(directory_, name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
      if (errno != ENOENT) throw os_error("examine", path_).as_bad_input();
      return {};
    }
    if (!S_ISREG(status.st_mode)) return {};
    Descriptor file(::openat(directory_, name_.c_str(), flags | kNamedFileFlags | O_NOFOLLOW));
    if (!file) throw os_error("open", path_).as_bad_input();
    return file;
  }

  // Follows a link, so far as the agent's permissions reach.
  Descriptor open_to_read(int flags) const {
    const mode_t mode = inode_facts(context_.permissions().open(path_, O_PATH).get(), path_).mode;
    if (!S_ISREG(mode) && !S_ISBLK(mode)) {
      throw bad_input(fmt::format("{} is not a file or a block device; name one", path_));
    }
    return context_.permissions().open(path_, flags | kNamedFileFlags);
  }

  // `origin` vouches for an empty file, which has no data to show whose it is.
  bool is_ours(int fd, uint64_t claimed_identity, pb::FileOrigin origin = {}) const {
    const InodeFacts facts = inode_facts(fd, path_);
    return S_ISREG(facts.mode) &&
           (facts.identity == claimed_identity || has_mark(fd) || read_stamp(fd, facts.size) ||
            (facts.size == 0 && origin == pb::WAS_MISSING));
  }

  bool exists() const { return ::faccessat(directory_, name_.c_str(), F_OK, 0) == 0; }

  // Returns whether it was missing.
  bool create_if_missing() const {
    const Descriptor made(
        ::openat(directory_, name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    if (!made && errno != EEXIST) throw os_error("create", path_).as_bad_input();
    return static_cast<bool>(made);
  }

  void remove_if_ours(const pb::FilePlace& named) const {
    const KnownFile known = claimed(KnownFile());
    Descriptor file = open_regular(O_RDONLY);
    const uint64_t identity = known.identity != 0 ? known.identity : named.identity();
    if (!file || !is_ours(file.get(), identity, named.origin())) return;
    if (known.borrowed || named.origin() == pb::WAS_USERS_EMPTY_FILE ||
        is_marked_borrowed(file.get())) {
      if (!reopen(file.get(), O_WRONLY | O_TRUNC)) throw os_error("empty", path_);
      mark_borrowed(file.get(), false);
      return;
    }
    // NFS would rename a file that is still open, not remove it.
    file.reset();
    if (::unlinkat(directory_, name_.c_str(), 0) < 0 && errno != ENOENT) {
      throw os_error("remove", path_);
    }
  }

  // Gives what was remembered before, and remembers `known` instead if there is one.
  KnownFile claimed(std::optional<KnownFile> known = {}) const {
    auto& paths = context_.state<ClaimedPaths>();
    const std::scoped_lock lock(paths.mutex);
    KnownFile& slot = paths.files[path_];
    return std::exchange(slot, known.value_or(slot));
  }

 private:
  int directory_;
  std::string name_;
  std::string path_;
  RunContext& context_;
};

}  // namespace

pb::FoundFiles::File claim_file(pb::FilePlace& place, bool write, RunContext& context) {
  using Found = pb::FoundFiles::File;
  const std::filesystem::path path = place.path();
  const Descriptor directory = open_place(path.parent_path(), O_PATH | O_DIRECTORY, context);
  await_stragglers(directory.get(), path.parent_path(), context);
  const NamedEntry entry(directory.get(), path.parent_path(), path.filename(), context);
  if (write && entry.create_if_missing()) place.set_origin(pb::WAS_MISSING);
  Descriptor file = entry.open_regular(O_RDONLY);
  const KnownFile known = entry.claimed();
  const bool is_ours =
      file && entry.is_ours(file.get(), known.identity != 0 ? known.identity : place.identity(),
                            place.origin());
  const bool is_empty = file && inode_facts(file.get(), entry.path()).size == 0;
  if (write && !is_ours) {
    if (!is_empty) throw not_ours_to_change(entry.path());
    mark_borrowed(file.get(), true);
    place.set_origin(pb::WAS_USERS_EMPTY_FILE);
  }
  Found found;
  if (!file && !entry.exists()) return found;
  if (!file) file = entry.open_to_read(O_RDONLY);

  const InodeFacts facts = inode_facts(file.get(), entry.path());
  found.set_kind(is_ours || write ? Found::OURS : is_empty ? Found::EMPTY : Found::FOREIGN);
  found.set_size(facts.size);
  found.set_identity(facts.identity ^ mix_bits(facts.device));
  if (const auto stamp = read_stamp(file.get(), found.size())) {
    found.set_id(stamp->file_id);
    found.set_generation(stamp->generation);
  }
  if (found.kind() != Found::OURS) return found;
  if (known.borrowed && known.identity == facts.identity)
    place.set_origin(pb::WAS_USERS_EMPTY_FILE);
  entry.claimed(KnownFile{facts.identity, place.origin() == pb::WAS_USERS_EMPTY_FILE});
  place.set_identity(facts.identity);
  return found;
}

void remove_named_file(const pb::FilePlace& place, RunContext& context) {
  const std::filesystem::path path = place.path();
  const Descriptor directory = open_place(path.parent_path(), O_PATH | O_DIRECTORY, context);
  NamedEntry(directory.get(), path.parent_path(), path.filename(), context).remove_if_ours(place);
}

Descriptor open_named_file(int directory, const pb::DiskFile& file, int flags, bool fresh,
                           RunContext& context) {
  const NamedEntry entry(directory, file.target(), file.name(), context);
  if ((flags & O_ACCMODE) == O_RDONLY) return entry.open_to_read(flags);
  const auto open_ours = [&] {
    Descriptor opened = entry.open_regular(flags);
    if (!opened && !entry.exists()) throw os_error("open", entry.path(), ENOENT);
    if (!opened || !entry.is_ours(opened.get(), entry.claimed().identity)) {
      throw not_ours_to_change(entry.path());
    }
    return opened;
  };
  Descriptor opened = open_ours();
  if (!fresh || inode_facts(opened.get(), entry.path()).size == 0) return opened;
  checked(::ftruncate(opened.get(), 0), "empty", entry.path());
  // ext4 and XFS flush at the first close after a truncation, which must not be a timed one.
  opened.reset();
  return open_ours();
}

}  // namespace lockstep
