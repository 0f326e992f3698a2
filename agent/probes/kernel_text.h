#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The numbers that a file of /proc or /sys begins with; none if it is missing.
std::vector<uint64_t> read_numbers(const std::string& path);
// What a directory holds; nothing if it is missing.
std::set<std::string> sysfs_names(const std::string& directory);
// The number on the line that begins with `key`, as in "MemAvailable: 123 kB".
std::optional<uint64_t> read_keyed_number(const std::string& path, std::string_view key);
// What a directory of /proc or /sys holds, in order; nothing if it is missing.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory);

}  // namespace lockstep
