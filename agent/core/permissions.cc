#include "agent/core/permissions.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/probes/mounts.h"
#include "common/error.h"
#include "common/grants.h"
#include "common/scratch_names.h"
#include "common/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A worker may have a table of descriptors of its own.
std::string proc_path_of(int fd) {
  // Linux has had it since 3.17.
  static const bool kHasThreadSelf = ::access("/proc/thread-self", F_OK) == 0;
  return kHasThreadSelf ? fmt::format("/proc/thread-self/fd/{}", fd)
                        : fmt::format("/proc/self/task/{}/fd/{}", ::gettid(), fd);
}

// O_PATH alone stops at an automount point, and asking for a directory has it mounted.
Descriptor look_up(const std::string& path) {
  const int directory = ::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  return Descriptor(directory >= 0 || errno != ENOTDIR ? directory
                                                       : ::open(path.c_str(), O_PATH | O_CLOEXEC));
}

std::string resolved(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  std::string text = error ? fs::path(path).lexically_normal() : real;
  if (!text.ends_with('/')) text += '/';
  return text;
}

}  // namespace

Permissions::Permissions(const std::vector<std::string>& allowed)
    : exports_(allowed_urls(allowed)) {
  for (const Target& url : exports_) allowed_.push_back(url.text());
  for (const std::string& path : allowed) {
    if (path.empty()) throw bad_input("--allow needs a directory");
    if (kind_of(path).is_url() || is_endpoint(path)) continue;
    if (path.starts_with(kRemountGrant) || path.starts_with(kRemountHolderGrant) ||
        path.starts_with(kOverwriteGrant) || path.starts_with(kLinksGrant)) {
      allowed_.push_back(path);
    } else {
      allowed_.push_back(directories_.emplace_back(fs::absolute(path)));
    }
  }
}

std::vector<std::string> Permissions::as_flags() const {
  std::vector<std::string> flags;
  for (const std::string& path : allowed_) flags.insert(flags.end(), {"--allow", path});
  return flags;
}

bool Permissions::covers(const std::string& real_path) const {
  // Resolved at each use, since a directory may be mounted or made after the agent starts.
  const auto holds = [&](const std::string& root) {
    return (real_path + "/").starts_with(resolved(root));
  };
  const auto names = [&](const std::string& grant) {
    return grant.starts_with(kOverwriteGrant) &&
           resolved(grant.substr(grant.find(':') + 1)) == real_path + "/";
  };
  return std::ranges::any_of(directories_, holds) || std::ranges::any_of(allowed_, names);
}

Descriptor Permissions::open(const std::string& path, int flags) const {
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) {
    throw bad_input(fmt::format("'{}' is not an absolute path; give one that is", path));
  }
  const Descriptor place = look_up(path);
  const int lookup_error = errno;
  // A missing path outside gets the same answer as any other, so nothing outside can be probed.
  if (!covers(place ? real_path_of(place.get()) : resolved(path))) {
    throw bad_input(fmt::format(
        "{} is not allowed: the agent may use {}; restart it with --allow for that directory", path,
        directories_.empty() ? "no directory" : "only " + name_some(directories_)));
  }
  if (!place) throw os_error("open", path, lookup_error).as_bad_input();
  Descriptor opened = reopen(place.get(), flags);
  if (!opened) throw os_error("open", path).as_bad_input();
  return opened;
}

bool Permissions::grants_links_in(const std::string& tree) const {
  return std::ranges::count(allowed_, kLinksGrant + tree) > 0;
}

bool Permissions::may_follow(const std::string& tree, const std::string& real_path) const {
  return covers(real_path) || grants_links_in(tree);
}

bool Permissions::covers(const Target& url) const {
  return std::ranges::any_of(exports_, [&](const Target& root) { return root.covers(url); });
}

bool Permissions::may_follow(const std::string& tree, const Target& directory) const {
  return covers(directory) || grants_links_in(tree);
}

Target Permissions::reach(const std::string& url) const {
  Target wanted = parse_target(url);
  if (covers(wanted)) return wanted;
  throw bad_input(fmt::format("{} is not allowed; restart the agent with --allow {}", wanted.text(),
                              shell_quote(wanted.text())));
}

void Permissions::require_remountable(const std::string& mount_point) const {
  for (const std::string& grant : allowed_) {
    const std::string path = grant.substr(grant.find(':') + 1);
    if (grant.starts_with(kRemountGrant) && resolved(path) == mount_point + "/") return;
    if (!grant.starts_with(kRemountHolderGrant)) continue;
    // While it is unmounted, only the path can say that the target lies there.
    const Descriptor place = look_up(path);
    const bool unmounted = std::ranges::count(read_mounts(), mount_point, &Mount::point) == 0;
    if (unmounted ? resolved(path).starts_with(mount_point + "/")
                  : place && mount_of(place.get()).point == mount_point) {
      return;
    }
  }
  throw bad_input(
      fmt::format("remounting {} is not allowed; restart the agent with --allow-remount {}",
                  mount_point, shell_quote(mount_point)));
}

void require_plain_name(const std::string& name) {
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
    throw bad_input(fmt::format("'{}' is not a plain file name; leave out slashes", name));
  }
}

Descriptor reopen(int fd, int flags) {
  return Descriptor(::open(proc_path_of(fd).c_str(), flags | O_CLOEXEC));
}

void require_scratch_name(const std::string& name) {
  require_plain_name(name);
  if (!name.starts_with(kScratchPrefix))
    throw bad_input(fmt::format("'{}' is not a name for one of Lockstep's directories", name));
}

std::string real_path_of(int fd) { return fs::read_symlink(proc_path_of(fd)); }

}  // namespace lockstep
