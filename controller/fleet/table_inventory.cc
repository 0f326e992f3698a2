// Hosts in a table under a header, as a spreadsheet or an asset database saves them.
#include <fmt/format.h>

#include <algorithm>
#include <boost/tokenizer.hpp>

#include "common/error.h"
#include "common/text.h"
#include "controller/fleet/host_line.h"
#include "controller/fleet/inventory.h"

namespace lockstep {
namespace {

constexpr size_t kMostTitleRows = 5;

// With no separator, the columns are set apart by spaces.
std::vector<std::string> cells_of_row(std::string_view row, char separator) {
  if (separator == 0) return split_words(row);
  const std::string text(row);
  std::vector<std::string> cells;
  for (const std::string& cell : boost::tokenizer<boost::escaped_list_separator<char>>(
           text, {std::string(), std::string(1, separator), "\""})) {
    cells.emplace_back(trim(cell));
  }
  return cells;
}

// The column of the hosts' names, if these cells are a header.
std::optional<size_t> column_of_names(const std::vector<std::string>& cells) {
  const auto is_setting_or_number = [](const std::string& cell) {
    return cell.find('=') != std::string::npos || cell.starts_with('/') ||
           (!cell.empty() && std::isdigit(static_cast<unsigned char>(cell[0])) != 0);
  };
  if (std::ranges::any_of(cells, is_setting_or_number)) return std::nullopt;
  for (const char* heading :
       {"hostname", "host name", "host_name", "hostnames", "fqdn", "host", "hosts", "nodename",
        "node name", "node_name", "node", "nodes", "name", "ip address", "ip", "address"}) {
    const auto found = std::ranges::find(cells, heading);
    if (found != cells.end()) return found - cells.begin();
  }
  return std::nullopt;
}

// A title above a table would otherwise be read as hosts, and so would every cell.
void refuse_late_header(std::string_view row) {
  const std::string text = lower_case(row.substr(0, row.find('#')));
  const size_t mark = text.find_first_of(",;\t");
  if (mark != std::string::npos && column_of_names(cells_of_row(text, text[mark])))
    throw bad_input("this looks like the header of a table; remove the lines above it");
}

}  // namespace

std::optional<Inventory> read_table_inventory(InventoryBuilder& builder) {
  HostText& file = builder.file();
  const std::string header = lower_case(trim(file.first_line()));
  const size_t mark = header.find_first_of(",;\t");
  const char separator = mark == std::string::npos ? '\0' : header[mark];
  const bool is_one_heading = separator == 0 && column_of_names({header});
  const std::vector<std::string> columns =
      is_one_heading ? std::vector{header}
                     : cells_of_row(header.substr(0, header.find('#')), separator);
  const std::optional<size_t> names = column_of_names(columns);
  size_t rows = 0;
  bool has_settings = false;
  file.for_each_line([&](std::string_view row) {
    if (++rows <= kMostTitleRows && !names) refuse_late_header(row);
    has_settings = has_settings || (separator == 0 && row.find('=') != std::string_view::npos);
  });
  if (!names || rows < 2 || has_settings) return std::nullopt;
  file.note_once("table", [&] {
    return fmt::format("it is read as a table, with the hosts in the column '{}'", columns[*names]);
  });
  bool is_header = true;
  file.for_each_line([&](std::string_view row) {
    if (std::exchange(is_header, false)) return;
    const std::vector<std::string> cells = cells_of_row(row.substr(0, row.find(" #")), separator);
    if (std::ranges::all_of(cells, &std::string::empty)) return;
    if (cells.size() > columns.size() || cells.size() <= *names || cells[*names].empty()) {
      throw bad_input(fmt::format(
          "this row does not fit the header's {}; give it a name under '{}', and quote a cell that "
          "holds the separator",
          counted(columns.size(), "column"), columns[*names]));
    }
    Inventory::Variables variables;
    for (size_t column = 0; column < cells.size(); ++column)
      builder.keep_variable(columns[column], cells[column], variables);
    builder.add_hosts(file.line_number(), "ungrouped", cells[*names], variables);
  });
  return builder.take();
}

}  // namespace lockstep
