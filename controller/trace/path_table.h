#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace lockstep {

// The paths of a trace, by number. Path 0 is the top directory, and each other is a word beneath
// an earlier one. A word only tells names apart: no file is ever given it.
class PathTable {
 public:
  static constexpr uint32_t kDeepest = 128;
  static constexpr uint32_t kMostPaths = 20'000'000;

  // Each adds what is new, and throws bad_input past the limits.
  uint32_t child(uint32_t parent, uint32_t word);
  uint32_t child(uint32_t parent, std::string_view name) { return child(parent, word_for(name)); }
  // Of names with slashes between them.
  uint32_t find(std::string_view path);

  uint32_t size() const { return static_cast<uint32_t>(rows_.size()); }
  uint32_t parent(uint32_t path) const { return rows_[path].parent; }
  uint32_t word(uint32_t path) const { return rows_[path].word; }
  const std::string& name(uint32_t path) const { return names_[word(path)]; }

 private:
  struct Row {
    uint32_t parent = 0;
    uint32_t word = 0;
    uint32_t depth = 0;
  };
  uint32_t word_for(std::string_view name);

  std::vector<Row> rows_{1};
  std::unordered_map<uint64_t, uint32_t> children_;
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, uint32_t> words_;
};

}  // namespace lockstep
