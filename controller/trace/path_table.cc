#include "controller/trace/path_table.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "common/error.h"

namespace lockstep {

uint32_t PathTable::child(uint32_t parent, uint32_t word) {
  const uint64_t key = (uint64_t{parent} << 32) | word;
  if (const auto known = children_.find(key); known != children_.end()) return known->second;
  if (rows_[parent].depth == kDeepest)
    throw bad_input(fmt::format(
        "a path is over {} names deep, the limit; record beneath a deeper directory", kDeepest));
  if (size() == kMostPaths)
    throw bad_input(
        fmt::format("there are over {} paths, the limit; record a shorter job", kMostPaths));
  rows_.push_back({parent, word, rows_[parent].depth + 1});
  return children_[key] = size() - 1;
}

uint32_t PathTable::find(std::string_view path) {
  uint32_t found = 0;
  for (const auto name :
       absl::StrSplit(absl::string_view(path.data(), path.size()), '/', absl::SkipEmpty()))
    found = child(found, std::string_view(name.data(), name.size()));
  return found;
}

uint32_t PathTable::word_for(std::string_view name) {
  if (const auto known = words_.find(name); known != words_.end()) return known->second;
  const auto word = static_cast<uint32_t>(names_.size());
  return words_[names_.emplace_back(name)] = word;
}

}  // namespace lockstep
