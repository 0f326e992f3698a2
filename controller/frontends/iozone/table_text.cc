#include "controller/frontends/iozone/table_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace lockstep::iozone {
namespace {

struct TableColumn {
  uint64_t test;
  size_t width;
  std::string_view upper;
  std::string_view lower;
};

// The first two headings are one place off their columns, as in IOzone.
constexpr auto kTableColumns = std::to_array<TableColumn>({
    {0, 9, "", "write"},       {0, 11, "", "rewrite"},       {1, 10, "", "read"},
    {1, 10, "", "reread"},     {2, 10, "random", "read"},    {2, 10, "random", "write"},
    {3, 10, "bkwd", "read"},   {4, 11, "record", "rewrite"}, {5, 11, "stride", "read"},
    {6, 10, "", "fwrite"},     {6, 10, "", "frewrite"},      {7, 10, "", "fread"},
    {7, 10, "", "freread"},    {9, 10, "", "pwrite"},        {9, 10, "", "repwrite"},
    {10, 10, "", "pread"},     {10, 10, "", "repread"},      {11, 10, "", "pwritev"},
    {11, 10, "", "repwritev"}, {12, 10, "", "preadv"},       {12, 10, "", "repreadv"},
});

// What an unselected test leaves blank. IOzone's gaps, for tests 0 to 7, are too narrow.
constexpr std::array<size_t, 13> kUnselectedWidths = {18, 18, 18, 9,  10, 10, 18,
                                                      17, 0,  20, 20, 20, 20};

uint64_t last_test_shown(const Request& request) {
  const uint64_t last_run = selected_passes(request).back()->test;
  if (last_run > 10) return 12;
  if (last_run > 7 || request.has("E")) return 10;
  return request.has("A") && last_run <= 1 ? 1 : 7;
}

}  // namespace

std::string table_header(const Request& request) {
  std::string upper(24, ' ');
  std::string lower = fmt::format("{:>16}{:>8}", "kB", "reclen");
  for (const TableColumn& column : kTableColumns) {
    if (column.test > last_test_shown(request)) break;
    upper += fmt::format("{:>{}}", column.upper, column.width);
    const bool possible = obstacle_to(request, column.test).empty();
    lower += fmt::format("{:>{}}", possible ? column.lower : "", column.width);
  }
  return upper + "\n" + lower + "\n";
}

std::string table_row(const Request& request, const Figures& figures, const Cell& cell) {
  const std::vector<const Pass*> passes = selected_passes(request);
  std::string row = fmt::format("{:>16}{:>8}", cell.file_kib, cell.record_kib);
  for (uint64_t test = 0; test <= last_test_shown(request); ++test) {
    if (std::ranges::count(passes, test, &Pass::test) == 0) {
      row.append(kUnselectedWidths.at(test), ' ');
    }
    for (const Pass* pass : passes) {
      if (pass->test != test) continue;
      // The space keeps a figure that outgrows its column apart from the one before.
      row += fmt::format(" {:>{}}", table_value(request, figures.find(*pass, cell)),
                         test == 4 || test == 5 ? 10 : 9);
    }
  }
  return row + "\n";
}

std::string table_report(const std::vector<Matrix>& matrices) {
  std::string text = "Excel output is below:\n";
  for (const Matrix& matrix : matrices) {
    text += fmt::format("\n\"{}\"\n      ", matrix.title);
    for (const uint64_t record : matrix.records_kib) text += fmt::format("  \"{}\"", record);
    for (const Matrix::Row& row : matrix.rows) {
      text += fmt::format("\n\"{}\"  ", row.file_kib);
      for (const std::optional<double>& value : row.values) {
        text += matrix.of_cpu ? fmt::format(" {:6.2f}", value.value_or(0))
                              : fmt::format(" {:.0f} ", value.value_or(0));
      }
    }
    text += "\n";
  }
  return text;
}

}  // namespace lockstep::iozone
