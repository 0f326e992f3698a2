#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"
#include "controller/report/sheet.h"

namespace lockstep {
namespace {

std::string csv_text(std::string_view raw) {
  // A spreadsheet would run these as formulas, quoted or not.
  std::string text = trim(raw).find_first_of("=+-@") == 0 ? "'" : "";
  text += printable(raw);
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

std::string csv_of(const Sheet& sheet) {
  std::string csv;
  const auto add_line = [&](const Sheet::Row& row) {
    for (const Sheet::Cell& cell : row) {
      if (const auto* number = std::get_if<double>(&cell)) csv += exact_number(*number);
      if (const auto* text = std::get_if<std::string>(&cell)) csv += csv_text(*text);
      csv += ',';
    }
    csv.back() = '\n';
  };
  add_line({sheet.headers.begin(), sheet.headers.end()});
  for (const Sheet::Row& row : sheet.rows) add_line(row);
  return csv;
}

}  // namespace

std::string render_csv(const pb::Result& result) {
  return csv_of(measurement_sheet(all_measurements(result)));
}

std::string render_host_csv(const pb::Result& result) {
  return csv_of(host_sheet(all_measurements(result)));
}

}  // namespace lockstep
