#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/fleet/host_list.h"

namespace lockstep {

// What one line of a host file says.
struct HostLine {
  // Hosts and ranges; none for a blank line or a comment.
  std::vector<std::string> patterns;
  // What they share. It has no name or address.
  HostSpec settings;
};

// HOSTS [KEY=VALUE]..., or IOzone's HOST DIRECTORY PROGRAM [FILE]. Throws bad_input.
HostLine parse_host_line(std::string_view line);

}  // namespace lockstep
