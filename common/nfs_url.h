#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace lockstep {

// nfs://server[:port]/export[/directory][?name=value&…]
struct NfsUrl {
  // In lower case, and without brackets.
  std::string server;
  // Absolute, with no "." or ".." and no slash to spare.
  std::string path;
  int version = 3;
  // Any of nfsport, mountport, uid and gid.
  std::map<std::string, uint32_t> options;

  // Whether `other` lies at or beneath this, on the same ports and as the same user.
  bool covers(const NfsUrl& other) const;
  // The one spelling of this URL.
  std::string text() const;
};

bool is_nfs_url(std::string_view target);
// Throws bad_input.
NfsUrl parse_nfs_url(std::string_view text);

}  // namespace lockstep
