#include "agent/probes/kernel_text.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "common/files.h"

namespace lockstep {

std::vector<uint64_t> read_numbers(const std::string& path) {
  std::istringstream text(read_kernel_file(path).value_or(""));
  std::vector<uint64_t> numbers;
  for (uint64_t number = 0; text >> number;) numbers.push_back(number);
  return numbers;
}

std::set<std::string> sysfs_names(const std::string& directory) {
  std::set<std::string> names;
  for (const std::filesystem::path& entry : entries_of(directory)) names.insert(entry.filename());
  return names;
}

std::optional<uint64_t> read_keyed_number(const std::string& path, std::string_view key) {
  std::istringstream text(read_kernel_file(path).value_or(""));
  for (std::string word; text >> word;) {
    uint64_t number = 0;
    if (word == key && text >> number) return number;
  }
  return std::nullopt;
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(directory, gone), end; entry != end;
       entry.increment(gone)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

}  // namespace lockstep
