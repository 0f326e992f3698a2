#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/model/host.h"

namespace lockstep {

// A host, a range or a group, and the number of workers that was written beside it.
struct HostMention {
  std::string pattern;
  std::optional<uint64_t> workers;
};

// What one line of a host file says.
struct HostLine {
  // None for a blank line or a comment.
  std::vector<HostMention> mentions;
  // What they share. It has no name or address.
  HostSpec settings;
};

// HOST [COUNT]... [KEY=VALUE]..., or a line of IOzone's or Grid Engine's. Throws bad_input.
HostLine parse_host_line(std::string_view line);

// Words up to a comment. Quotes and brackets hold spaces, and spaces around = or a comma vanish.
std::vector<std::string> host_line_words(std::string_view line);
// Whether the key, in lower case, sets something other than a label.
bool is_host_setting(std::string_view key);
void apply_host_setting(const std::string& key, const std::string& value, HostSpec& host);

}  // namespace lockstep
