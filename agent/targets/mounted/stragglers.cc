#include "agent/targets/mounted/stragglers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "common/error.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Each straggler holds one of a device's socket names, which the kernel frees however it ends.
constexpr int kStragglerNames = 64;
constexpr Nanos kWaitForStragglers = 30s;

class UsedDevices {
 public:
  // Whether it is new.
  bool add(dev_t device) {
    const std::scoped_lock lock(mutex_);
    return devices_.insert(device).second;
  }
  std::set<dev_t> all() {
    const std::scoped_lock lock(mutex_);
    return devices_;
  }

 private:
  std::mutex mutex_;
  std::set<dev_t> devices_;
};

// Tries `use`, which is bind or connect, on each name. The result is empty if none would do.
Descriptor use_straggler_name(dev_t device, int (*use)(int, const sockaddr*, socklen_t)) {
  Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  for (int slot = 0; socket && slot < kStragglerNames; ++slot) {
    sockaddr_un name{.sun_family = AF_UNIX};
    fmt::format_to(&name.sun_path[1], "lockstep-straggler-{}-{}", device, slot);
    if (use(socket.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0) return socket;
  }
  return {};
}

}  // namespace

void await_stragglers(int place, const std::string& path, RunContext& context) {
  struct stat status{};
  checked(::fstat(place, &status), "examine", path);
  const dev_t device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
  if (!context.state<UsedDevices>().add(device)) return;
  for (const Instant began = monotonic_now(); use_straggler_name(device, ::connect);) {
    if (monotonic_now() - began > kWaitForStragglers) {
      throw failure(fmt::format(
          "after {}, an earlier run's lockstep-runner is still flushing to the storage of {}, "
          "which would lower the figures; run again when it has ended",
          format_duration(kWaitForStragglers), path));
    }
    context.show_life();
    std::this_thread::sleep_for(50ms);
  }
}

std::vector<Descriptor> announce_straggler(RunContext& context) {
  std::vector<Descriptor> names;
  for (const dev_t device : context.state<UsedDevices>().all()) {
    names.push_back(use_straggler_name(device, ::bind));
  }
  return names;
}

void drop_unwritten_data(RunContext& context) {
  namespace fs = std::filesystem;
  const std::set<dev_t> devices = context.state<UsedDevices>().all();
  std::error_code gone;
  // A worker may have a table of descriptors of its own.
  for (fs::directory_iterator task("/proc/self/task", gone), end; task != end;
       task.increment(gone)) {
    for (fs::directory_iterator open(task->path() / "fd", gone); open != end;
         open.increment(gone)) {
      struct stat link{};
      struct stat file{};
      // The link's mode tells whether the file is open for writing.
      const bool ours = std::stoi(open->path().filename()) > STDERR_FILENO &&
                        ::lstat(open->path().c_str(), &link) == 0 && (link.st_mode & S_IWUSR) != 0;
      const Descriptor held(ours ? ::open(open->path().c_str(), O_PATH | O_CLOEXEC) : -1);
      if (held && ::fstat(held.get(), &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 0 &&
          devices.contains(file.st_dev)) {
        reopen(held.get(), O_WRONLY | O_TRUNC);
      }
    }
  }
}

}  // namespace lockstep
