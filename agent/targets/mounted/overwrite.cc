#include "agent/targets/mounted/overwrite.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/empty.pb.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <thread>

#include "agent/probes/kernel_text.h"
#include "agent/probes/mounts.h"
#include "agent/probes/signatures.h"
#include "agent/targets/mounted/place.h"
#include "common/error.h"
#include "common/grants.h"
#include "common/text.h"
#include "proto/overwrite.pb.h"

namespace lockstep {
namespace {

// The real paths that this run has found to be blank and idle. Its own data is not searched.
struct ClearedPaths {
  std::mutex mutex;
  std::set<std::string> paths;
};

std::string first_line_in(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

bool is_granted(const std::string& real_path, const Permissions& permissions) {
  return std::ranges::any_of(permissions.allowed(), [&](const std::string& grant) {
    std::error_code missing;
    return grant.starts_with(kOverwriteGrant) &&
           std::filesystem::canonical(grant.substr(grant.find(':') + 1), missing) == real_path;
  });
}

// The kernel refuses an exclusive open while the device, or a partition of it, has a holder.
bool is_held(int place, const std::string& path) {
  // Another agent on this machine may be making the same test.
  constexpr int kTries = 25;
  for (int tries = 0; tries < kTries; ++tries) {
    if (reopen(place, O_RDONLY | O_EXCL | O_NONBLOCK)) return false;
    if (errno != EBUSY) throw os_error("open", path).as_bad_input();
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

void refuse_held_device(int place, const std::string& path, const std::string& real_path) {
  if (!is_held(place, path)) return;
  for (const Mount& mount : read_mounts()) {
    std::error_code missing;
    if (!mount.source.starts_with("/dev/")) continue;
    if (std::filesystem::canonical(mount.source, missing) != real_path) continue;
    throw bad_input(fmt::format(
        "{} is mounted at {}; test that directory, or unmount it and wipe it with 'wipefs -a {}'",
        path, mount.point, shell_quote(path)));
  }
  throw bad_input(
      fmt::format("{0} is in use, by a mount, swap, RAID, LVM or a program; see 'lsblk {1}', and "
                  "release it first",
                  path, shell_quote(path)));
}

// Of the processes, only those that the agent's user may look into.
std::optional<std::string> other_writer(const std::string& real_path) {
  for (const std::filesystem::path& device : entries_of("/sys/block")) {
    if (first_line_in(device / "loop/backing_file") == real_path) {
      return "/dev/" + device.filename().string();
    }
  }
  const std::string own_name = first_line_in("/proc/self/comm");
  for (const std::filesystem::path& process : entries_of("/proc")) {
    const std::string pid = process.filename();
    if (pid.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::string name = first_line_in(process / "comm");
    if (name == own_name) continue;
    std::error_code gone;
    for (std::filesystem::directory_iterator link(process / "fd", gone), end; !gone && link != end;
         link.increment(gone)) {
      std::error_code closed;
      struct stat status{};
      // The link's own mode says how the file was opened.
      if (std::filesystem::read_symlink(link->path(), closed) == real_path &&
          ::lstat(link->path().c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0) {
        return fmt::format("{} (process {})", printable(name), pid);
      }
    }
  }
  return std::nullopt;
}

void refuse_unless_blank(int place, const std::string& path, const std::string& real_path) {
  if (const auto writer = other_writer(real_path)) {
    throw bad_input(fmt::format("{} is in use by {}; release it first", path, *writer));
  }
  const Descriptor file = reopen(place, O_RDONLY | O_NONBLOCK);
  if (!file) throw os_error("open", path).as_bad_input();
  if (const auto signature = find_signature(file.get(), path)) {
    throw bad_input(fmt::format(
        "{} holds a signature of {}; if its data may be destroyed, run 'wipefs -a {}' first", path,
        printable(*signature), shell_quote(path)));
  }
}

// Workers do not test a device again: one that is copying the table of descriptors would keep
// another's exclusive open for ever.
enum class DeviceTest : uint8_t { kOnce, kAgain };

Descriptor open_cleared(const std::string& path, int flags, DeviceTest test, RunContext& context) {
  const Descriptor place = open_place(path, O_PATH, context);
  const std::string real_path = real_path_of(place.get());
  if (!is_granted(real_path, context.permissions())) {
    throw bad_input(
        fmt::format("overwriting {} is not allowed; restart the agent with --allow-overwrite {}",
                    path, shell_quote(path)));
  }
  struct stat status{};
  checked(::fstat(place.get(), &status), "examine", path);
  if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)) {
    throw bad_input(path + " is not a file or a block device; give --overwrite one of those");
  }
  auto& cleared = context.state<ClearedPaths>();
  const std::scoped_lock lock(cleared.mutex);
  const bool first = !cleared.paths.contains(real_path);
  if (S_ISBLK(status.st_mode) && (first || test == DeviceTest::kAgain)) {
    refuse_held_device(place.get(), path, real_path);
  }
  if (first) refuse_unless_blank(place.get(), path, real_path);
  cleared.paths.insert(real_path);
  Descriptor opened = reopen(place.get(), flags);
  if (!opened) throw os_error("open", path).as_bad_input();
  return opened;
}

google::protobuf::Empty check_overwrite(const pb::CheckOverwrite& query, RunContext& context) {
  open_cleared(query.path(), O_RDWR | O_NONBLOCK, DeviceTest::kAgain, context);
  return {};
}

}  // namespace

Descriptor open_to_overwrite(const std::string& path, int flags, RunContext& context) {
  return open_cleared(path, flags, DeviceTest::kOnce, context);
}

Handlers overwrite_handlers() { return {query_handler(check_overwrite)}; }

}  // namespace lockstep
