#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace lockstep {

// The users whom a service refuses, whatever key or token they hold. They are kept in a file of the
// state, which is read each time, so a change needs no restart and outlasts a lost database.
class RevokedUsers {
 public:
  explicit RevokedUsers(const std::filesystem::path& state) : path_(state / "revoked") {}

  // In lower case. A file that cannot be read is an error, so that nobody gets in by it.
  std::set<std::string> names() const;
  bool contains(const std::string& user) const;
  void set(const std::string& user, bool revoked) const;
  // Throws an Error with the number EACCES for a user who is revoked.
  void refuse(const std::string& user) const;

 private:
  std::filesystem::path path_;
};

}  // namespace lockstep
