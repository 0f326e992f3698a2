#include "agent/runner/permissions.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string proc_path_of(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

std::string resolved(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  std::string text = error ? fs::path(path).lexically_normal() : real;
  if (!text.ends_with('/')) text += '/';
  return text;
}

}  // namespace

Permissions::Permissions(const std::vector<std::string>& allowed) {
  for (const std::string& path : allowed) {
    if (path.empty()) throw bad_input("--allow needs a directory");
    allowed_.push_back(fs::absolute(path));
  }
}

std::vector<std::string> Permissions::as_flags() const {
  std::vector<std::string> flags;
  for (const std::string& path : allowed_) flags.insert(flags.end(), {"--allow", path});
  return flags;
}

bool Permissions::covers(const std::string& real_path) const {
  // Resolved at each use, since a directory may be mounted or made after the agent starts.
  return std::ranges::any_of(
      allowed_, [&](const auto& root) { return (real_path + "/").starts_with(resolved(root)); });
}

Descriptor Permissions::open(const std::string& path, int flags) const {
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) {
    throw bad_input(fmt::format("'{}' is not an absolute path; give one that is", path));
  }
  const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  const int lookup_error = errno;
  // A missing path outside gets the same answer as any other, so nothing outside can be probed.
  if (!covers(place ? real_path_of(place.get()) : resolved(path))) {
    throw bad_input(fmt::format(
        "{} is not allowed: the agent may use {}; restart it with --allow for that directory", path,
        allowed_.empty() ? "no directory" : "only " + name_some(allowed_)));
  }
  if (!place) throw os_error("open", path, lookup_error).as_bad_input();
  Descriptor opened(::open(proc_path_of(place.get()).c_str(), flags | O_CLOEXEC));
  if (!opened) throw os_error("open", path).as_bad_input();
  return opened;
}

void require_plain_name(const std::string& name) {
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
    throw bad_input(fmt::format("'{}' is not a plain file name; leave out slashes", name));
  }
}

std::string real_path_of(int fd) { return fs::read_symlink(proc_path_of(fd)); }

}  // namespace lockstep
