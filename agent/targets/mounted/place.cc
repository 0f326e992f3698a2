#include "agent/targets/mounted/place.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "agent/probes/mounts.h"
#include "common/error.h"

namespace lockstep {
namespace {

struct FirstMounts {
  std::mutex mutex;
  std::map<std::string, Mount> by_path;
};

// Mounting it again, as --remount and an automounter do, changes its id and device number, and may
// change which loop device it is on.
bool is_same_file_system(const Mount& first, const Mount& now) {
  const bool looped = first.source.starts_with("/dev/loop") && now.source.starts_with("/dev/loop");
  return first.point == now.point && first.type == now.type && first.root == now.root &&
         (first.source == now.source || looped);
}

std::string name_of_mount(const Mount& mount) {
  return fmt::format("{} ({} at {})", mount.source, mount.type, mount.point);
}

}  // namespace

Descriptor open_place(const std::string& path, int flags, RunContext& context) {
  Descriptor place = context.permissions().open(path, flags);
  const Mount now = mount_of(place.get());
  auto& mounts = context.state<FirstMounts>();
  const std::scoped_lock lock(mounts.mutex);
  const Mount& first = mounts.by_path.try_emplace(path, now).first->second;
  if (is_same_file_system(first, now)) return place;
  throw failure(fmt::format(
      "{} was on {} when the run began, and is now on {}; mount it as it was, and run 'lockstep "
      "clean' on it",
      path, name_of_mount(first), name_of_mount(now)));
}

}  // namespace lockstep
