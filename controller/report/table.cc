#include "controller/report/table.h"

#include <algorithm>
#include "common/text.h"

namespace lockstep {

std::string Table::render(std::string_view indent) const {
  std::vector<size_t> widths(rows_[0].size());
  for (size_t column = 0; column < widths.size(); ++column) {
    for (size_t row = 1; row < rows_.size(); ++row) {
      if (column >= rows_[row].size()) continue;
      widths[column] = std::max(widths[column], display_width(rows_[row][column]));
    }
    if (widths[column] == 0) continue;
    widths[column] = std::max(widths[column], display_width(rows_[0][column]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line(indent);
    for (size_t column = 0; column < std::min(row.size(), widths.size()); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - display_width(row[column]), ' ');
      line += column < left_aligned_ ? row[column] + padding : padding + row[column];
      line += "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

Table table_of_rows(const std::vector<std::vector<std::string>>& rows, size_t left_aligned) {
  Table table(rows[0], left_aligned);
  for (size_t row = 1; row < rows.size(); ++row) table.add(rows[row]);
  return table;
}

}  // namespace lockstep
