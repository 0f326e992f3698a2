#include "agent/targets/mounted/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "common/error.h"

namespace lockstep {
namespace {

// Null at the end. A directory that another host has removed is stale, and has ended too.
const dirent* next_entry(DIR* stream, const std::string& path) {
  errno = 0;
  const dirent* entry = ::readdir(stream);
  if (entry == nullptr && errno != 0 && errno != ENOENT && errno != ESTALE)
    throw os_error("list", path);
  return entry;
}

}  // namespace

Descriptor open_subdirectory(int parent, const std::string& name) {
  return Descriptor(
      ::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void for_each_entry(int directory, const std::string& path,
                    const std::function<void(const std::string&, unsigned char)>& visit) {
  Descriptor own = open_subdirectory(directory, ".");
  const auto close = [](DIR* stream) { ::closedir(stream); };
  const std::unique_ptr<DIR, decltype(close)> stream(own ? ::fdopendir(own.get()) : nullptr);
  if (!stream) throw os_error("list", path);
  own.release();
  while (const dirent* entry = next_entry(stream.get(), path)) {
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct stat status{};
    const bool looked_up = entry->d_type == DT_UNKNOWN &&
                           ::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    visit(name, looked_up ? IFTODT(status.st_mode) : entry->d_type);
  }
}

}  // namespace lockstep
