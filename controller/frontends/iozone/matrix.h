#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/frontends/iozone/figures.h"

namespace lockstep::iozone {

// One part of the spreadsheet-style report, which -R prints and -b saves. In table mode it is a
// pass, by file and record size; in throughput mode, every pass by worker count.
struct Matrix {
  struct Row {
    // One or the other.
    uint64_t file_kib = 0;
    std::string label;
    // Nothing for a pass that was skipped.
    std::vector<std::optional<double>> values;
  };

  std::string title;
  std::string sheet_title;
  // Throughput mode's second and third headings.
  std::string record_size;
  std::string unit;
  bool of_cpu = false;
  // Table mode's columns.
  std::vector<uint64_t> records_kib;
  std::vector<Row> rows;
};

std::vector<Matrix> matrices(const Request& request, const Figures& figures);

}  // namespace lockstep::iozone
