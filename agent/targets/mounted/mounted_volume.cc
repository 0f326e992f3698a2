
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/core/shared_headway.h"
#include "agent/core/workload.h"
#include "agent/engines/file_engine.h"
#include "agent/probes/backing.h"
#include "agent/probes/block_device.h"
#include "agent/probes/inventory.h"
#include "agent/probes/memory.h"
#include "agent/probes/mountstats.h"
#include "agent/targets/mounted/directory.h"
#include "agent/targets/mounted/mounted_tree.h"
#include "agent/targets/mounted/named_file.h"
#include "agent/targets/mounted/overwrite.h"
#include "agent/targets/mounted/place.h"
#include "agent/targets/mounted/scratch.h"
#include "agent/targets/mounted/stragglers.h"
#include "agent/targets/volume/client_settings.h"
#include "agent/targets/volume/volume.h"
#include "agent/targets/volume/witness.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/scratch_names.h"
#include "common/text.h"

namespace lockstep {
namespace {

struct stat status_of_file(int fd, const std::string& path) {
  struct stat status{};
  checked(::fstat(fd, &status), "examine", path);
  return status;
}

int open_flags(const FileRequest& request) {
  const pb::FileJob& job = request.job;
  // Without O_NONBLOCK, opening a FIFO that someone put in our way would wait for ever.
  int flags = O_CLOEXEC | O_NONBLOCK | (request.writable ? O_RDWR : O_RDONLY);
  if (job.durability().sync_open() == pb::FileJob::DATA_SYNC) flags |= O_DSYNC;
  if (job.durability().sync_open() == pb::FileJob::FULL_SYNC) flags |= O_SYNC;
  return flags;
}

uint64_t direct_alignment(int fd, bool on_block_device) {
  struct statx status{};
  if (::statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
      (status.stx_mask & STATX_DIOALIGN) != 0 && status.stx_dio_offset_align > 0) {
    return status.stx_dio_offset_align;
  }
  return on_block_device ? 512 : 1;
}

// SMB and BeeGFS choose how to move a file's data as it is opened. A block device looks at each
// operation, and would lose its claim if it were opened anew.
bool switch_to_direct(Descriptor& file, const std::string& path) {
  const int flags = ::fcntl(file.get(), F_GETFL) | O_DIRECT;
  if (S_ISBLK(status_of_file(file.get(), path).st_mode)) {
    return ::fcntl(file.get(), F_SETFL, flags) == 0;
  }
  Descriptor direct = reopen(file.get(), flags & ~O_NOFOLLOW);
  if (!direct && errno != EINVAL) throw os_error("open", path);
  file = std::move(direct);
  return static_cast<bool>(file);
}

void enable_direct(Descriptor& file, const FileRequest& request, bool on_block_device) {
  const std::string path = path_of(request.file);
  if (!switch_to_direct(file, path)) {
    throw bad_input(fmt::format("the file system of {} has no direct I/O; drop --direct", path));
  }
  const uint64_t alignment = direct_alignment(file.get(), on_block_device);
  const pb::FileJob::Source& source = request.job.source();
  std::vector<std::pair<const char*, uint64_t>> lengths = {{"--block", source.block()},
                                                           {"--size", request.job.files().size()},
                                                           {"--align", source.alignment()}};
  for (const pb::WeightedSize& size : source.sizes()) lengths.emplace_back("--block", size.bytes());
  for (const auto& [option, bytes] : lengths) {
    if (bytes % alignment == 0) continue;
    throw bad_input(fmt::format(
        "{} {} is misaligned for direct I/O on {}; use a multiple of {} bytes, or drop --direct",
        option, bytes, request.file.target(), alignment));
  }
}

// A target that the kernel has mounted: a directory, or a user's file or block device to read.
class MountedVolume final : public Volume {
 public:
  MountedVolume(std::string target, RunContext& context);

  pb::TargetFacts inspect() override;
  void make_scratch(const std::string& name, bool keep) override;
  bool remove_scratch(const std::string& name) override;
  void leave_scratch(const std::string& name) override;
  std::vector<FoundScratch> list_scratches(const std::string& only) override;
  bool shows_scratch(const std::string& name) override;
  std::unique_ptr<Tree> open_tree(const std::string& scratch, bool direct) override;
  void sweep() override;
  std::unique_ptr<Engine> open(const FileRequest& request) override;
  std::vector<pb::Counter> read_counters() override;
  Gauges gauges() override;
  dev_t device() const override { return device_; }

 private:
  pb::MountFacts describe_mount();
  std::vector<std::string> scratch_names() const;
  Descriptor open_users_file() const;
  Descriptor open_descriptor(const FileRequest& request) const;

  std::string target_;
  RunContext& context_;
  Descriptor place_;
  Mount mount_;
  Backing backing_;
  // The block device beneath, where there is one.
  dev_t device_ = 0;
};

}  // namespace

MountedVolume::MountedVolume(std::string target, RunContext& context)
    : target_(std::move(target)),
      context_(context),
      place_(open_place(target_, O_PATH, context)),
      mount_(mount_of(place_.get())),
      backing_(place_.get()) {
  const struct stat status = status_of_file(place_.get(), target_);
  device_ = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
  if (S_ISBLK(status.st_mode)) mount_.type = "block device";
  watch_storage(context, target_, backing_, mount_.point);
}

pb::TargetFacts MountedVolume::inspect() {
  await_stragglers(place_.get(), target_, context_);
  struct statvfs space{};
  checked(::fstatvfs(place_.get(), &space), "examine", target_);
  pb::TargetFacts facts;
  *facts.mutable_mount() = describe_mount();
  facts.set_file_system(mount_.type);
  facts.set_in_memory(backing_.in_memory());
  facts.set_has_hidden_cache(backing_.has_hidden_cache());
  // An overlay's and a daemon's files have no pages of their own on the way to it.
  facts.set_pages_go_to_device(!backing_.devices().empty() && mount_.type != "overlay" &&
                               !mount_.type.starts_with("fuse"));
  facts.set_page_bytes(::getpagesize());
  facts.set_direct_block(backing_.direct_block());
  // Some file systems, such as ramfs, state no size.
  facts.set_available_bytes(space.f_blocks == 0 ? UINT64_MAX : space.f_bavail * space.f_frsize);
  if (space.f_files > 0) facts.set_available_inodes(space.f_favail);
  facts.set_available_memory_bytes(available_memory_bytes());
  const bool remote =
      mount_.source.find(":/") != std::string::npos || mount_.source.starts_with("//");
  facts.set_space_id(remote ? mount_.source : fmt::format("{}/{}", machine_id(), device_));
  if (!S_ISDIR(status_of_file(place_.get(), target_).st_mode)) {
    facts.set_file_bytes(
        checked(::lseek(open_users_file().get(), 0, SEEK_END), "examine", target_));
  }
  return facts;
}

void MountedVolume::make_scratch(const std::string& name, bool keep) {
  Scratch(place_.get(), target_, name, context_).make(keep);
}

bool MountedVolume::remove_scratch(const std::string& name) {
  Scratch scratch(place_.get(), target_, name, context_);
  scratch.remove();
  return !scratch.exists();
}

pb::MountFacts MountedVolume::describe_mount() {
  pb::MountFacts facts;
  facts.set_network(lives_on_a_server(mount_));
  facts.set_source(printable(mount_.source));
  facts.set_mount_id(std::to_string(mount_.id));
  if (const size_t colon = mount_.source.find(":/"); colon != std::string::npos) {
    const auto within =
        std::filesystem::path(real_path_of(place_.get())).lexically_relative(mount_.point);
    facts.set_path_on_server((mount_.source.substr(colon + 1) / within).lexically_normal());
  }
  if (is_nfs(mount_)) add_client_settings(facts, mount_);
  return facts;
}

bool MountedVolume::shows_scratch(const std::string& name) {
  require_plain_name(name);
  if (!name.starts_with(kScratchPrefix)) return false;
  // An NFS client remembers that a name was absent until it sees the directory change.
  struct statx fresh{};
  ::statx(place_.get(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &fresh);
  const Descriptor directory = open_subdirectory(place_.get(), name);
  if (directory && Descriptor(::openat(directory.get(), kScratchMarker,
                                       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC))) {
    return true;
  }
  if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) throw os_error("open", name);
  return false;
}

void MountedVolume::leave_scratch(const std::string& name) {
  Scratch(place_.get(), target_, name, context_).leave();
}

std::vector<std::string> MountedVolume::scratch_names() const {
  std::vector<std::string> names;
  for_each_entry(place_.get(), target_, [&](const std::string& name, unsigned char type) {
    if (type == DT_DIR && name.starts_with(kScratchPrefix)) names.push_back(name);
    context_.show_life();
  });
  return names;
}

std::vector<FoundScratch> MountedVolume::list_scratches(const std::string& only) {
  if (!S_ISDIR(status_of_file(place_.get(), target_).st_mode)) {
    throw os_error("clean", target_, ENOTDIR).as_bad_input();
  }
  std::vector<FoundScratch> found;
  for (const std::string& name : scratch_names()) {
    const Scratch scratch(place_.get(), target_, name, context_);
    if ((!only.empty() && name != only) || !scratch.exists()) continue;
    const bool is_locked = scratch.is_locked();
    found.push_back({name, is_locked, is_locked ? nullptr : scratch.doubtful_marker()});
  }
  return found;
}

// What cannot be listed or removed, such as another user's files, is no fault of this run.
void MountedVolume::sweep() {
  if (backing_.is_remote()) return;
  const auto unless_refused = [](const auto& action) {
    try {
      action();
    } catch (const Error&) {
      return;
    }
  };
  unless_refused([&] {
    for (const std::string& name : scratch_names()) {
      unless_refused([&] {
        Scratch scratch(place_.get(), target_, name, context_);
        if (scratch.is_abandoned()) scratch.remove();
      });
    }
  });
}

Descriptor MountedVolume::open_users_file() const {
  const mode_t mode = status_of_file(place_.get(), target_).st_mode;
  if (!S_ISREG(mode) && !S_ISBLK(mode)) {
    throw bad_input(target_ + " is not a directory, a file or a block device; give one of those");
  }
  return context_.permissions().open(target_, O_RDONLY | O_NONBLOCK);
}

Descriptor MountedVolume::open_descriptor(const FileRequest& request) const {
  const pb::DiskFile& file = request.file;
  const std::string path = path_of(file);
  const int flags = open_flags(request);
  if (file.name().empty() && !request.writable) return open_users_file();
  if (file.name().empty() && request.job.files().overwrite()) {
    return open_to_overwrite(target_, flags, context_);
  }
  if (file.scratch().empty()) {
    return open_named_file(place_.get(), file, flags, request.fresh, context_);
  }
  require_plain_name(file.name());
  if (!is_own_name(file.name())) {
    throw bad_input(fmt::format("{} is not a name for one of Lockstep's files", path));
  }
  const Descriptor directory = Scratch(place_.get(), target_, file.scratch(), context_).open();
  const char* name = file.name().c_str();
  struct stat old{};
  if (request.fresh && ::fstatat(directory.get(), name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISREG(old.st_mode)) {
    checked(::unlinkat(directory.get(), name, 0), "remove", path);
  }
  Descriptor opened(checked(
      ::openat(directory.get(), name, flags | O_NOFOLLOW | (request.writable ? O_CREAT : 0), 0666),
      "open", path));
  const struct stat status = status_of_file(opened.get(), path);
  if (!S_ISREG(status.st_mode) || status.st_nlink > 1) {
    throw bad_input(fmt::format("{} is not a file that Lockstep made; move it away", path));
  }
  return opened;
}

std::unique_ptr<Engine> MountedVolume::open(const FileRequest& request) {
  context_.state<SharedHeadway>().expect(target_, request.buffers.size(),
                                         request.job.engine().direct());
  Descriptor descriptor = open_descriptor(request);
  checked(::fcntl(descriptor.get(), F_SETFL, 0), "open", path_of(request.file));
  if (request.job.engine().direct()) {
    enable_direct(descriptor, request, find_block_device(device_).has_value());
  }
  // Readahead would turn cold random reads into hits.
  if (request.job.source().pattern() == pb::FileJob::RANDOM && request.job.files().evict()) {
    ::posix_fadvise(descriptor.get(), 0, 0, POSIX_FADV_RANDOM);
  }
  return make_file_engine({.descriptor = std::move(descriptor),
                           .path = path_of(request.file),
                           .job = request.job,
                           .offset = request.file.offset(),
                           .writable = request.writable,
                           .buffers = request.buffers});
}

// A worker has a table of descriptors of its own, so it opens the target anew.
std::unique_ptr<Tree> MountedVolume::open_tree(const std::string& scratch, bool direct) {
  return open_mounted_tree(target_, scratch, direct, context_);
}

std::vector<pb::Counter> MountedVolume::read_counters() {
  std::vector<pb::Counter> counters = backing_.read_counters();
  add_link_counters(counters, context_, target_);
  return counters;
}

Gauges MountedVolume::gauges() {
  Gauges gauges = path_gauges(context_, target_);
  gauges.push_back(is_nfs(mount_) ? nfs_mount_gauge(mount_) : device_gauge(backing_.devices()));
  gauges.push_back(unwritten_gauge());
  return gauges;
}

std::unique_ptr<Volume> open_mounted_volume(const std::string& target, RunContext& context) {
  return std::make_unique<MountedVolume>(target, context);
}

}  // namespace lockstep
