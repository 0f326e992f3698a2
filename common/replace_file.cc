#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstring>
#include <filesystem>

#include "common/files.h"
#include "common/output_stream.h"
#include "common/random.h"

namespace lockstep {
namespace {

// A network file system may tell of a full disk only at the close.
void write_and_close(Descriptor file, std::string_view content, const std::string& name) {
  try {
    write_all(file.get(), content, name);
  } catch (const Error& error) {
    throw output_error(name, error.error_number());
  }
  if (::close(file.release()) != 0) throw output_error(name);
}

// Access lists and security labels are among them.
bool copy_extended_attributes(const std::string& from, int to) {
  ::fremovexattr(to, "system.posix_acl_access");
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(0, ::listxattr(from.c_str(), names.data(), names.size())));
  std::string value(XATTR_SIZE_MAX, '\0');
  for (size_t at = 0; at < names.size(); at += std::strlen(&names[at]) + 1) {
    const ssize_t size = ::getxattr(from.c_str(), &names[at], value.data(), value.size());
    if (size < 0 || ::fsetxattr(to, &names[at], value.data(), size, 0) != 0) return false;
  }
  return true;
}

// A new file beside `path`, which goes again unless it takes that name.
class Draft {
 public:
  Draft(std::string path, mode_t mode)
      : path_(std::move(path)),
        own_path_(
            std::filesystem::path(path_).replace_filename(".lockstep-draft-" + random_hex(8))),
        file_(::open(own_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)),
        error_(file_ ? 0 : errno) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (error_ == 0) ::unlink(own_path_.c_str());
  }

  // Why it could not be made, or 0.
  int error() const { return error_; }

  bool take_on_attributes(const struct stat& old) const {
    return error_ == 0 && ::fchown(file_.get(), old.st_uid, old.st_gid) == 0 &&
           copy_extended_attributes(path_, file_.get()) &&
           ::fchmod(file_.get(), old.st_mode & ALLPERMS) == 0;
  }

  // False if the name cannot be taken, as when a container has the file itself mounted.
  bool publish(std::string_view content, const std::string& name) {
    write_and_close(std::move(file_), content, name);
    return ::rename(own_path_.c_str(), path_.c_str()) == 0;
  }

 private:
  std::string path_;
  std::string own_path_;
  Descriptor file_;
  int error_;
};

void overwrite_in_place(const std::string& path, std::string_view content,
                        const std::string& name) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) throw output_error(name);
  // The space is claimed first, so that a full disk leaves the old content whole.
  const auto size = static_cast<off_t>(content.size());
  const bool claimed = ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) == 0;
  if (!claimed && (errno == ENOSPC || errno == EDQUOT)) throw output_error(name);
  if (::ftruncate(file.get(), size) != 0) throw output_error(name);
  write_and_close(std::move(file), content, name);
}

void replace_regular_file(const std::string& path, std::string_view content,
                          const std::string& name) {
  struct stat old{};
  if (::stat(path.c_str(), &old) != 0) {
    if (errno != ENOENT) throw output_error(name);
    Draft draft(path, 0666);
    if (draft.error() != 0) throw output_error(name, draft.error());
    if (!draft.publish(content, name)) throw output_error(name);
    return;
  }
  if (::access(path.c_str(), W_OK) != 0) throw output_error(name);
  if (old.st_nlink == 1) {
    Draft draft(path, 0600);
    if (draft.take_on_attributes(old) && draft.publish(content, name)) return;
  }
  overwrite_in_place(path, content, name);
}

// The errno that a write would meet, or 0.
int obstacle_to_writing(const OutputPlace& place) {
  if (place.kind == OutputPlace::Kind::kDescriptor) {
    // One that closes on exec is this program's own, and was not passed in.
    const bool inherited = ::fcntl(place.descriptor, F_GETFD) == 0;
    return inherited && (::fcntl(place.descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY ? 0 : EBADF;
  }
  if (::access(place.path.c_str(), W_OK) == 0) return 0;
  return errno == ENOENT ? Draft(place.path, 0600).error() : errno;
}

}  // namespace

void replace_file(const std::string& path, std::string_view content) {
  const OutputPlace place = locate_output(path);
  if (place.kind == OutputPlace::Kind::kFile) {
    replace_regular_file(place.path, content, path);
    return;
  }
  check_replaceable(path);
  OutputStream stream(path);
  stream.append(content);
  stream.finish();
}

void flush_to_disk(const std::string& path) {
  for (const std::string& name : {path, std::filesystem::path(path).parent_path().string()}) {
    const Descriptor file(checked(::open(name.c_str(), O_RDONLY | O_CLOEXEC), "open", name));
    checked(::fsync(file.get()), "write", name);
  }
}

void check_replaceable(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.starts_with("--")) {
    throw bad_input(fmt::format(
        "'{0}' stands where a file's name belongs; give the name, or write ./{0} if it is one",
        path));
  }
  const OutputPlace place = locate_output(path);
  std::error_code ignored;
  const fs::file_status file = fs::status(place.path, ignored);
  if (path.empty() || fs::is_directory(file) || fs::is_block_file(file) || fs::is_socket(file)) {
    throw bad_input(fmt::format("cannot write '{}'; give the name of a file", path));
  }
  if (const int error = obstacle_to_writing(place)) throw output_error(path, error).as_bad_input();
}

}  // namespace lockstep
