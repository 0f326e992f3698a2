#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The names that --file takes: patterns with colons between, in which {host}, {worker} and {file}
// are filled in and a backslash takes the next character as it is.
namespace lockstep {

inline constexpr uint64_t kMaxNamedFiles = 10'000;

// The pattern that gives exactly this name.
std::string literal_file_name(std::string_view name);
// Throws bad_input for an empty one, or an unknown word in braces.
std::vector<std::string> file_patterns(std::string_view list);
// Workers, and each worker's files, count from 0.
std::string fill_file_pattern(std::string_view pattern, const std::string& host, uint64_t worker,
                              uint64_t file);

// By each host's name in the run: the same without its user and, if that is enough, its port.
std::map<std::string, std::string> short_host_names(const std::vector<std::string>& names);
std::optional<uint64_t> port_in_host_name(const std::string& name);

}  // namespace lockstep
