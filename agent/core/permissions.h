#pragma once

#include <string>
#include <vector>

#include "common/descriptor.h"
#include "common/target.h"

namespace lockstep {

// What the agent's operator lets a run touch. Every path from a controller is opened through here.
class Permissions {
 public:
  // Each entry is a directory, a URL, or a path after a prefix from common/grants.h.
  explicit Permissions(const std::vector<std::string>& allowed);

  const std::vector<std::string>& allowed() const { return allowed_; }
  // The flags that give a runner the same permissions.
  std::vector<std::string> as_flags() const;

  // Opens something that exists. The check is on what was opened, not on the name, so neither
  // "..", a symbolic link nor a rename in between leads outside. Throws bad_input.
  Descriptor open(const std::string& path, int flags) const;
  // Whether a link in that tree, which leads to that file, may be followed for reading.
  bool may_follow(const std::string& tree, const std::string& real_path) const;
  bool may_follow(const std::string& tree, const Target& directory) const;
  // Reads the URL of an export that may be used. Throws bad_input.
  Target reach(const std::string& url) const;
  void require_remountable(const std::string& mount_point) const;

 private:
  bool covers(const std::string& real_path) const;
  bool covers(const Target& url) const;
  bool grants_links_in(const std::string& tree) const;

  std::vector<std::string> allowed_;
  std::vector<std::string> directories_;
  std::vector<Target> exports_;
};

// Throws unless the name is one entry of a directory, so that it cannot lead out of it.
void require_plain_name(const std::string& name);
// The same, and it must be a name that Lockstep gives to its directories.
void require_scratch_name(const std::string& name);

// Where the descriptor leads now, with every link resolved.
std::string real_path_of(int fd);
// The same file, opened anew. The result is empty, with errno set, if it cannot be.
Descriptor reopen(int fd, int flags);

}  // namespace lockstep
