#include "controller/frontends/iozone/matrix.h"

#include <fmt/format.h>

namespace lockstep::iozone {
namespace {

std::optional<double> matrix_value(const Request& request, const Figure* figure, bool of_cpu) {
  if (figure == nullptr) return std::nullopt;
  if (of_cpu) return figure->cpu_percent();
  if (request.throughput()) return figure->children_see;
  return static_cast<double>(table_value(request, figure));
}

Matrix size_matrix(const Request& request, const Figures& figures, const Pass& pass, bool of_cpu) {
  constexpr std::string_view kCpuTitle = "CPU utilization report (Zero values should be ignored)";
  Matrix matrix;
  matrix.title = fmt::format("{} {}", pass.report_title, of_cpu ? kCpuTitle : "report");
  matrix.sheet_title = fmt::format("{} {}", pass.sheet_title, of_cpu ? kCpuTitle : "Report");
  matrix.of_cpu = of_cpu;
  matrix.records_kib = record_axis(request);
  for (const uint64_t file : file_axis(request)) {
    Matrix::Row row;
    row.file_kib = file;
    for (const uint64_t record : matrix.records_kib) {
      if (record > file) break;
      row.values.push_back(matrix_value(request, figures.find(pass, {file, record}), of_cpu));
    }
    if (!row.values.empty()) matrix.rows.push_back(std::move(row));
  }
  return matrix;
}

Matrix worker_matrix(const Request& request, const Figures& figures, bool of_cpu) {
  Matrix matrix;
  matrix.title = fmt::format("{} report Y-axis is type of test X-axis is number of {}",
                             of_cpu ? "CPU utilization" : "Throughput",
                             request.has("T") ? "threads" : "processes");
  matrix.record_size = fmt::format("Record size = {} kBytes", record_axis(request).front());
  matrix.unit = request.has("O") ? "Output is in ops/sec" : "Output is in kBytes/sec";
  if (of_cpu) matrix.unit = "Output is in CPU%";
  for (const Pass* pass : selected_passes(request)) {
    Matrix::Row& row = matrix.rows.emplace_back();
    row.label = fmt::format("{:>15} ", pass->row_label);
    for (const Cell& cell : grid(request)) {
      row.values.push_back(matrix_value(request, figures.find(*pass, cell), of_cpu));
    }
  }
  return matrix;
}

}  // namespace

std::vector<Matrix> matrices(const Request& request, const Figures& figures) {
  std::vector<Matrix> all;
  for (const bool of_cpu : {false, true}) {
    if (of_cpu && !request.has("+u")) break;
    if (request.throughput()) {
      all.push_back(worker_matrix(request, figures, of_cpu));
      continue;
    }
    for (const Pass* pass : selected_passes(request)) {
      all.push_back(size_matrix(request, figures, *pass, of_cpu));
    }
  }
  return all;
}

}  // namespace lockstep::iozone
