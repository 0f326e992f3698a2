#include "controller/report/sheet.h"

#include <cmath>
#include <set>

#include "common/text.h"
#include "controller/report/exact.h"
#include "controller/report/params.h"

namespace lockstep {
namespace {

Sheet::Cell number_cell(double value, bool present = true) {
  return present && std::isfinite(value) ? Sheet::Cell(value) : Sheet::Cell();
}

// Starts a sheet with the columns that say what was measured, and returns the parameters' names.
std::set<std::string> add_identity_headers(Sheet& sheet, const Measurements& measurements) {
  std::set<std::string> names;
  for (const pb::Measurement* measurement : measurements) {
    for (const auto& [name, value] : measurement->params()) names.insert(name);
  }
  sheet.headers = {"test"};
  for (const std::string& name : names) {
    sheet.headers.push_back(param_is_bytes(name) ? name + "_bytes" : name);
  }
  return names;
}

Sheet::Row identity_cells(const pb::Measurement& measurement, const std::set<std::string>& names) {
  Sheet::Row row = {measurement.test()};
  const auto texts = exact_params(measurement);
  for (const std::string& name : names) {
    Sheet::Cell& cell = row.emplace_back();
    if (!texts.contains(name)) continue;
    const auto& value = measurement.params().at(name);
    cell = value.has_number_value() ? number_cell(value.number_value()) : texts.at(name);
  }
  return row;
}

void add_latency_headers(Sheet& sheet) {
  for (const auto& [name, ns] : latency_figures({})) {
    sheet.headers.push_back("latency_" + name + "_ns");
  }
}

template <typename Figure>
void add_latency_cells(Sheet::Row& row, const Figure& figure) {
  for (const auto& [name, ns] : latency_figures(figure.latency_ns())) {
    row.push_back(number_cell(ns, figure.has_latency_ns()));
  }
}

}  // namespace

Measurements all_measurements(const pb::Result& result) {
  Measurements all;
  for (const pb::Measurement& measurement : result.results()) all.push_back(&measurement);
  return all;
}

Sheet measurement_sheet(const Measurements& measurements) {
  Sheet sheet;
  const std::set<std::string> names = add_identity_headers(sheet, measurements);
  sheet.headers.insert(sheet.headers.end(), {"value", "unit", "bytes_per_s", "ops_per_s"});
  add_latency_headers(sheet);
  sheet.headers.insert(sheet.headers.end(),
                       {"window_s", "start_skew_ns", "clock_error_ns", "repeats", "spread_percent",
                        "findings", "source", "cached_share_low", "cached_share_high", "limit"});
  for (const pb::Measurement* measurement : measurements) {
    const pb::Measurement& m = *measurement;
    Sheet::Row& row = sheet.rows.emplace_back(identity_cells(m, names));
    row.insert(row.end(), {number_cell(m.value(), m.has_value()), m.unit(),
                           number_cell(m.value(), m.has_value() && m.unit() == "B/s"),
                           number_cell(m.ops_per_s(), m.has_ops_per_s())});
    add_latency_cells(row, m);
    row.insert(
        row.end(),
        {number_cell(m.window_s()), number_cell(m.start_skew_ns()), number_cell(m.clock_error_ns()),
         number_cell(std::max(1, m.repeats().values_size())),
         number_cell(100 * m.repeats().spread(), m.has_repeats()), join(finding_codes(m), " "),
         m.source(), number_cell(m.cached_share().low(), m.has_cached_share()),
         number_cell(m.cached_share().high(), m.has_cached_share()), m.limit().code()});
  }
  return sheet;
}

Sheet host_sheet(const Measurements& measurements) {
  Sheet sheet;
  const std::set<std::string> names = add_identity_headers(sheet, measurements);
  sheet.headers.insert(sheet.headers.end(), {"host", "to_host", "value", "unit"});
  add_latency_headers(sheet);
  for (const pb::Measurement* measurement : measurements) {
    const Sheet::Row identity = identity_cells(*measurement, names);
    const auto add_row = [&](const std::string& host, const std::string& to, const auto& figure) {
      Sheet::Row& row = sheet.rows.emplace_back(identity);
      row.insert(row.end(),
                 {host, to, number_cell(figure.value(), figure.has_value()), measurement->unit()});
      add_latency_cells(row, figure);
    };
    for (const pb::HostFigure& host : measurement->hosts()) add_row(host.name(), "", host);
    for (const pb::PairFigure& pair : measurement->pairs()) add_row(pair.from(), pair.to(), pair);
  }
  return sheet;
}

}  // namespace lockstep
