#include "agent/workloads/disk/reopening.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace lockstep {

std::optional<Reopening> Reopening::of(const Descriptor& checked_file) {
  struct stat status{};
  Reopening reopening;
  reopening.flags_ = ::fcntl(checked_file.get(), F_GETFL);
  if (reopening.flags_ < 0 || ::fstat(checked_file.get(), &status) < 0 ||
      !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  reopening.device_ = status.st_dev;
  reopening.inode_ = status.st_ino;
  return reopening;
}

Descriptor Reopening::open(const std::string& path) const {
  // Without O_NONBLOCK, a FIFO in its place would be waited for.
  Descriptor file(::open(path.c_str(), flags_ | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  const bool same = file && ::fstat(file.get(), &status) == 0 && status.st_dev == device_ &&
                    status.st_ino == inode_ && ::fcntl(file.get(), F_SETFL, flags_) == 0;
  return same ? std::move(file) : Descriptor();
}

}  // namespace lockstep
