#include "agent/targets/mounted/remount.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <mntent.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <thread>

#include "agent/probes/mounts.h"
#include "agent/targets/mounted/scratch.h"
#include "common/child_process.h"
#include "common/files.h"
#include "common/scratch_names.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr Nanos kMountCommandLimit = 120s;
constexpr int kMountAttempts = 5;

bool fstab_lists(const std::string& point) {
  FILE* table = ::setmntent("/etc/fstab", "re");
  if (table == nullptr) return false;
  bool listed = false;
  while (const mntent* entry = ::getmntent(table)) {
    listed =
        listed || (std::filesystem::path(entry->mnt_dir) / "").lexically_normal() == point + "/";
  }
  ::endmntent(table);
  return listed;
}

std::string remountable_point_of(const std::string& target, const RunContext& context) {
  const std::string point = mount_of(context.permissions().open(target, O_PATH).get()).point;
  if (!fstab_lists(point)) {
    throw bad_input(fmt::format(
        "{} lies on {}, which /etc/fstab gives no way to mount again; add it or drop --remount",
        target, point));
  }
  context.permissions().require_remountable(point);
  return point;
}

// Runs mount or umount. Returns its complaint if it fails every time: a file system stays busy for
// a moment after its last file is closed.
std::optional<std::string> run_mount_command(const std::string& program, const std::string& point) {
  std::string complaint;
  for (int attempt = 0; attempt < kMountAttempts; ++attempt) {
    std::this_thread::sleep_for(attempt * 100ms);
    const Descriptor output(checked(::memfd_create("mount", MFD_CLOEXEC), "run", program));
    ChildProcess child({program, point}, {{1, output.get()}, {2, output.get()}});
    const std::optional<int> status = child.wait_until(monotonic_now() + kMountCommandLimit);
    if (!status) {
      child.abandon();
      return "no answer in two minutes";
    }
    if (*status == 0) return std::nullopt;
    complaint = read_kernel_file(fmt::format("/proc/self/fd/{}", output.get())).value_or("");
  }
  return join(split_words(complaint), " ");
}

void mount_unless_mounted(const std::string& point) {
  if (std::ranges::count(read_mounts(), point, &Mount::point) > 0) return;
  if (const auto complaint = run_mount_command("mount", point)) {
    throw failure(fmt::format("cannot mount {} again ({}); mount it by hand", point, *complaint));
  }
}

void cycle_mount(const std::string& point, RunContext& context) {
  const std::string subject = "the mount at " + point;
  pb::RestoreMount undo;
  undo.set_point(point);
  context.owe(subject, undo);
  if (const auto complaint = run_mount_command("umount", point)) {
    throw failure(
        fmt::format("cannot unmount {} ({}); stop what else uses it, such as a shell that is in "
                    "it, or drop --remount",
                    point, *complaint));
  }
  context.show_life();
  mount_unless_mounted(point);
  context.discharge(subject);
}

// An open marker would keep the file system busy.
void set_markers_held(bool held, RunContext& context) {
  auto& markers = context.state<HeldMarkers>();
  const std::scoped_lock lock(markers.mutex);
  for (auto& [directory, marker] : markers.by_path) {
    marker.reset();
    if (!held) continue;
    marker = context.permissions().open(directory + "/" + kScratchMarker, O_RDONLY | O_NONBLOCK);
    lock_marker(marker.get(), context);
  }
}

}  // namespace

google::protobuf::Empty remount(const pb::Remount& query, RunContext& context) {
  const std::string point = remountable_point_of(query.target(), context);
  if (query.stage() == pb::Remount::LET_GO) set_markers_held(false, context);
  if (query.stage() == pb::Remount::CYCLE) cycle_mount(point, context);
  if (query.stage() == pb::Remount::TAKE_HOLD) set_markers_held(true, context);
  return {};
}

google::protobuf::Empty restore_mount(const pb::RestoreMount& query, RunContext& context) {
  context.permissions().require_remountable(query.point());
  mount_unless_mounted(query.point());
  return {};
}

}  // namespace lockstep
