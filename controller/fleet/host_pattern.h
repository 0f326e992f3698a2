#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Cuts at commas and white space that are outside brackets.
std::vector<std::string> split_host_patterns(std::string_view text);

// How many names the pattern stands for, without making them; at most kMaxHosts + 1.
size_t count_host_pattern(std::string_view pattern);

// rack[1-2]n[01-04,09], or Ansible's n[01:04], as its names, in order. Brackets around an IPv6
// address stay.
std::vector<std::string> expand_host_pattern(std::string_view pattern);

}  // namespace lockstep
