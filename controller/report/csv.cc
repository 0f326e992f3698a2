#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/formats.h"
#include "controller/report/series_formats.h"
#include "controller/report/sheet.h"

namespace lockstep {
namespace {

std::string csv_text(std::string_view raw) {
  // A spreadsheet would run these as formulas, quoted or not.
  std::string text = trim(raw).find_first_of("=+-@") == 0 ? "'" : "";
  text += printable(raw);
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string csv_line(const Sheet::Row& row) {
  std::string line;
  for (const Sheet::Cell& cell : row) {
    if (const auto* number = std::get_if<double>(&cell)) line += exact_number(*number);
    if (const auto* text = std::get_if<std::string>(&cell)) line += csv_text(*text);
    line += ',';
  }
  line.back() = '\n';
  return line;
}

std::string csv_of(const Sheet& sheet) {
  std::string csv = csv_line({sheet.headers.begin(), sheet.headers.end()});
  for (const Sheet::Row& row : sheet.rows) csv += csv_line(row);
  return csv;
}

}  // namespace

std::string series_csv_header() {
  return "time,elapsed_s,test,name,host,bytes_per_s,ops_per_s,p50_ns,p99_ns,max_ns,case,company,"
         "phase,interval_s\n";
}

std::string series_csv_line(const SeriesRow& row) {
  const IntervalFigures& figures = row.interval.figures;
  const auto latency = [&](double ns) {
    return figures.max_ns > 0 ? Sheet::Cell(rounded_figure(ns)) : Sheet::Cell();
  };
  const auto param = [&](const std::string& name) { return row.group.params.text(name); };
  return csv_line(
      {absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(row.time), absl::UTCTimeZone()),
       rounded_figure(to_seconds(row.elapsed)), row.group.test, param("name"), row.host,
       rounded_figure(figures.bytes_per_s), rounded_figure(figures.ops_per_s),
       latency(figures.p50_ns), latency(figures.p99_ns), latency(figures.max_ns),
       row.interval.lane.empty() ? param("case") : row.interval.lane, param("company"),
       static_cast<double>(row.phase), rounded_figure(to_seconds(row.interval.length))});
}

std::string render_csv(const pb::Result& result) {
  return csv_of(measurement_sheet(all_measurements(result)));
}

std::string render_host_csv(const pb::Result& result) {
  return csv_of(host_sheet(all_measurements(result)));
}

}  // namespace lockstep
