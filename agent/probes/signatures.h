#pragma once

#include <optional>
#include <string>

namespace lockstep {

// What libblkid finds on a device or in a file: "ext4", "LVM2_member", "gpt". Throws bad_input
// where the library is missing or cannot tell.
std::optional<std::string> find_signature(int fd, const std::string& path);

}  // namespace lockstep
