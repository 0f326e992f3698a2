#include "controller/frontends/iozone/throughput_text.h"

#include <fmt/format.h>

#include <algorithm>

namespace lockstep::iozone {
namespace {

std::string_view worker_noun(const Request& request) {
  return request.has("T") ? "thread" : "process";
}

// IOzone pads the count and tabs to the figure differently from one block to the next.
std::string who_sees(std::string_view who, const Pass& pass, size_t workers) {
  const bool padded = pass.test == 0 || pass.name == "read" || pass.work().engine == "stdio";
  const bool two_tabs =
      pass.name == "read" || (pass.work().engine == "stdio" && who.starts_with("Parent"));
  return fmt::format("\t{} throughput for {:>{}} {} \t{}", who, workers, padded ? 2 : 1,
                     pass.block_name, two_tabs ? "\t" : "");
}

}  // namespace

std::string worker_range(const Request& request) {
  if (!request.has("l") && !request.has("u")) return "";
  return fmt::format("\tMin {0} = {1} \n\tMax {0} = {2} \n", worker_noun(request),
                     std::ranges::min(request.worker_counts),
                     std::ranges::max(request.worker_counts));
}

std::string throughput_heading(const Request& request, const Cell& cell) {
  const std::string_view plural = request.has("T") ? "threads" : "processes";
  std::string text;
  // IOzone names only the first count.
  if (cell.workers == request.worker_counts.front()) {
    text = fmt::format("\tThroughput test with {} {}\n", cell.workers,
                       cell.workers == 1 ? worker_noun(request) : plural);
  }
  return text + fmt::format("\tEach {} writes a {} kByte file in {} kByte records\n\n",
                            worker_noun(request), cell.file_kib, cell.record_kib);
}

std::string throughput_block(const Request& request, const Pass& pass, const Figure& figure) {
  const std::string_view unit = request.has("O") ? "ops" : "kB";
  const size_t count = figure.workers.size();
  const auto rate = [&](double value) { return fmt::format("= {:10.2f} {}/sec", value, unit); };
  const auto each = [&](std::string_view which, double value) {
    return fmt::format("\t{} throughput per {} \t\t\t{}", which, worker_noun(request), rate(value));
  };
  const auto [slowest, fastest] = std::ranges::minmax(figure.workers, {}, &Figure::Worker::rate);

  std::string text = request.cluster() ? "\tTest running:\n" : "";
  text += who_sees("Children see", pass, count) + rate(figure.children_see) + "\n";
  if (!request.cluster()) {
    text += who_sees("Parent sees", pass, count) + rate(figure.parent_sees) + "\n";
  }
  text += each("Min", slowest.rate) + " \n";
  text += each("Max", fastest.rate) + "\n";
  text += each("Avg", figure.children_see / static_cast<double>(count)) + "\n";
  text += fmt::format("\tMin xfer \t\t\t\t\t= {:10.2f} {}\n",
                      std::ranges::min(figure.workers, {}, &Figure::Worker::amount).amount, unit);
  if (request.has("+u")) {
    text += fmt::format(
        "\tCPU {}tilization: Wall time {:8.3f}    CPU time {:8.3f}    CPU utilization {:6.2f} "
        "%\n\n",
        pass.name == "write" ? 'U' : 'u', figure.wall_s, figure.cpu_s, figure.cpu_percent());
  }
  for (size_t number = 0; request.has("C") && number < count; ++number) {
    const Figure::Worker& worker = figure.workers[number];
    text += fmt::format("\tChild[{}] xfer count = {:10.2f} {}, Throughput {}\n", number,
                        worker.amount, unit, rate(worker.rate));
  }
  return text + "\n";
}

std::string throughput_report(const std::vector<Matrix>& matrices) {
  std::string text;
  for (const Matrix& matrix : matrices) {
    text +=
        fmt::format("\n\"{}\"\n\"{} \"\n\"{}\"\n\n", matrix.title, matrix.record_size, matrix.unit);
    for (const Matrix::Row& row : matrix.rows) {
      text += fmt::format("\"{}\"", row.label);
      for (const auto& value : row.values) text += fmt::format(" {:10.2f} ", value.value_or(0));
      text += "\n\n";
    }
  }
  return text;
}

}  // namespace lockstep::iozone
