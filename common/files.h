#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// A file that the user named. One that is missing or over the limit is bad input.
std::string read_file(const std::string& path, size_t limit_bytes);
// A small file of /proc or /sys, trimmed; nothing where this kernel lacks it.
std::optional<std::string> read_kernel_file(const std::string& path);

// Replaces the file in one step, so that a reader sees the old content or the new. It keeps its
// owner, mode and links, and where only that can keep them, it is written in place. Whatever is no
// regular file (see OutputPlace) is written to instead, and "-" is standard output.
void replace_file(const std::string& path, std::string_view content);
// Makes the file, and its name, outlast a power cut.
void flush_to_disk(const std::string& path);
// Throws bad_input now if replace_file would fail later.
void check_replaceable(const std::string& path);

}  // namespace lockstep
