#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Columns of text for a terminal. The first `left_aligned` are aligned left, the rest right, and a
// column that is empty below its heading is left out.
class Table {
 public:
  explicit Table(std::vector<std::string> headings, size_t left_aligned = 1)
      : rows_{std::move(headings)}, left_aligned_(left_aligned) {}

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string render(std::string_view indent = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
  size_t left_aligned_;
};

// The first row holds the headings.
Table table_of_rows(const std::vector<std::vector<std::string>>& rows, size_t left_aligned = 1);

}  // namespace lockstep
