#pragma once

#include <string>
#include <variant>
#include <vector>

#include "controller/report/params.h"

namespace lockstep {

// Tidy rows for CSV and the workbook: numbers are in base units, which the headers name.
struct Sheet {
  using Cell = std::variant<std::monostate, double, std::string>;
  using Row = std::vector<Cell>;

  std::vector<std::string> headers;
  std::vector<Row> rows;
};

// A row for each measurement.
Sheet measurement_sheet(const Measurements& measurements);
// A row for each host of each measurement, and for each pair of a network test.
Sheet host_sheet(const Measurements& measurements);

Measurements all_measurements(const pb::Result& result);

}  // namespace lockstep
