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
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    names.insert(entry->path().filename());
  }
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
  std::error_code missing;
  std::vector<std::filesystem::path> entries(
      std::filesystem::directory_iterator(directory, missing), {});
  std::ranges::sort(entries);
  return entries;
}

}  // namespace lockstep
