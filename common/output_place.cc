#include "common/output_place.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>

namespace lockstep {
namespace {

constexpr int kMostLinksFollowed = 40;

OutputPlace descriptor_place(int fd) {
  return {.kind = OutputPlace::Kind::kDescriptor, .descriptor = fd};
}

bool is_open_as(int fd, const struct stat& file) {
  struct stat opened{};
  return ::fstat(fd, &opened) == 0 && opened.st_dev == file.st_dev && opened.st_ino == file.st_ino;
}

// An entry of /proc/PID/fd stands for an open file, not for the name that it seems to link to.
OutputPlace place_of_open_file(const std::filesystem::path& entry) {
  std::error_code ignored;
  const std::string own = std::filesystem::canonical("/proc/self", ignored).string() + "/";
  const std::string name = entry.filename();
  int fd = -1;
  std::from_chars(name.data(), name.data() + name.size(), fd);
  if (entry.string().starts_with(own) && std::to_string(fd) == name) return descriptor_place(fd);
  return {.kind = OutputPlace::Kind::kStream, .path = entry};
}

}  // namespace

OutputPlace locate_output(const std::string& path) {
  namespace fs = std::filesystem;
  // By name too, since a bare chroot has neither these links nor /proc.
  if (path == "-" || path == "/dev/stdout") return descriptor_place(STDOUT_FILENO);
  if (path == "/dev/stderr") return descriptor_place(STDERR_FILENO);
  std::error_code error;
  fs::path real = fs::absolute(path, error);
  for (int links = 0; links < kMostLinksFollowed; ++links) {
    const fs::path folder = fs::canonical(real.parent_path(), error);
    if (error) break;
    real = folder / real.filename();
    if (folder.string().starts_with("/proc/") && folder.filename() == "fd") {
      return place_of_open_file(real);
    }
    const fs::path target = fs::read_symlink(real, error);
    if (error) break;
    real = folder / target;
  }
  struct stat file{};
  if (::stat(real.c_str(), &file) != 0) return {.path = real};
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!S_ISCHR(file.st_mode) && is_open_as(fd, file)) return descriptor_place(fd);
  }
  return {.kind = S_ISREG(file.st_mode) ? OutputPlace::Kind::kFile : OutputPlace::Kind::kStream,
          .path = real};
}

Error output_error(const std::string& path, int error_number) {
  const std::string name = path == "-" ? "standard output" : path;
  std::string_view remedy;
  if (error_number == ENOSPC || error_number == EDQUOT) remedy = "free some space there";
  if (error_number == EFBIG) remedy = "raise the file size limit (ulimit -f)";
  if (error_number == EBADF) remedy = "open it for writing, or name a file";
  if (error_number == EPIPE) remedy = "its reader ended first";
  if (remedy.empty()) return os_error("write", name, error_number);
  return {ExitStatus::kFailed,
          fmt::format("cannot write {}: {}; {}", name,
                      std::generic_category().message(error_number), remedy),
          error_number};
}

}  // namespace lockstep
