#include "controller/service/revoked_users.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {

std::set<std::string> RevokedUsers::names() const {
  if (::access(path_.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  const std::vector<std::string> lines = split(lower_case(read_file(path_, kMiB)), '\n');
  std::set<std::string> names(lines.begin(), lines.end());
  names.erase("");
  return names;
}

bool RevokedUsers::contains(const std::string& user) const {
  return names().contains(lower_case(trim(user)));
}

void RevokedUsers::set(const std::string& user, bool revoked) const {
  const std::string state = path_.parent_path();
  const Descriptor directory(
      checked(::open(state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", state));
  // Two administrators at once must not undo each other.
  ::flock(directory.get(), LOCK_EX);
  std::set<std::string> all = names();
  const std::string name = lower_case(trim(printable(user)));
  if (revoked) {
    all.insert(name);
  } else if (all.erase(name) == 0) {
    throw bad_input(fmt::format("'{}' is not revoked; see 'lockstep revoke'", name));
  }
  replace_file(path_, join({all.begin(), all.end()}, "\n") + "\n");
  flush_to_disk(path_);
}

void RevokedUsers::refuse(const std::string& user) const {
  if (!contains(user)) return;
  throw Error(ExitStatus::kFailed,
              fmt::format("the user {} has been revoked; ask whoever runs the service for a key "
                          "under a new name",
                          user),
              EACCES);
}

}  // namespace lockstep
