#include "controller/storage/file_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"

namespace lockstep {
namespace {

// The length of ":PORT" at its end, or 0.
size_t port_length(const std::string& name) {
  const size_t colon = name.find_last_not_of("0123456789");
  if (colon == std::string::npos || colon == 0 || name[colon] != ':') return 0;
  const size_t length = name.size() - colon;
  const bool is_port = name.find(':') == colon || name[colon - 1] == ']';
  return is_port && length > 1 && length <= 6 ? length : 0;
}

}  // namespace

std::string literal_file_name(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    if (letter == '\\' || letter == ':' || letter == '{') pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::vector<std::string> file_patterns(std::string_view list) {
  std::vector<std::string> patterns(1);
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == ':') {
      patterns.emplace_back();
      continue;
    }
    if (list[i] == '\\' && i + 1 < list.size()) patterns.back() += list[i++];
    patterns.back() += list[i];
  }
  for (const std::string& pattern : patterns) {
    if (fill_file_pattern(pattern, "host", 0, 0).empty()) {
      throw bad_input("--file: a name is empty; write \\: for a colon in a name");
    }
  }
  return patterns;
}

std::string fill_file_pattern(std::string_view pattern, const std::string& host, uint64_t worker,
                              uint64_t file) {
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '{') {
      if (pattern[i] == '\\' && i + 1 < pattern.size()) ++i;
      name += pattern[i];
      continue;
    }
    const std::string_view word = pattern.substr(i, pattern.find('}', i) - i);
    if (i + word.size() == pattern.size() ||
        (word != "{host" && word != "{worker" && word != "{file")) {
      throw bad_input(
          "--file: only {host}, {worker} and {file} are filled in; write \\{ for a brace");
    }
    name += word == "{host" ? host : std::to_string(word == "{worker" ? worker : file);
    i += word.size();
  }
  return name;
}

std::map<std::string, std::string> short_host_names(const std::vector<std::string>& names) {
  std::map<std::string, std::string> short_names;
  std::map<std::string, size_t> uses;
  for (const std::string& name : names) {
    std::string bare = name.substr(0, name.size() - port_length(name));
    bare.erase(0, bare.find('@') + 1);
    std::erase_if(bare,
                  [](char letter) { return letter == '[' || letter == ']' || letter == '/'; });
    ++uses[short_names[name] = bare];
  }
  for (auto& [name, bare] : short_names) {
    if (uses[bare] > 1) bare += fmt::format(".{}", port_in_host_name(name).value_or(0));
  }
  return short_names;
}

std::optional<uint64_t> port_in_host_name(const std::string& name) {
  const size_t length = port_length(name);
  if (length == 0) return std::nullopt;
  return std::stoull(name.substr(name.size() - length + 1));
}

}  // namespace lockstep
