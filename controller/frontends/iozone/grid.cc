#include "controller/frontends/iozone/grid.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"

namespace lockstep::iozone {
namespace {

// A default bound gives way to one that the user set: "-n 1g" alone is a sweep of one size.
std::vector<uint64_t> sweep_axis(const Request& request, const std::string& least_flag,
                                 uint64_t least, const std::string& most_flag, uint64_t most) {
  if (!request.has(least_flag)) least = std::min(least, most);
  if (!request.has(most_flag)) most = std::max(least, most);
  if (least > most) {
    throw bad_input(fmt::format("-{} is above -{}; swap them", least_flag, most_flag));
  }
  std::vector<uint64_t> sizes;
  for (uint64_t size = least; size <= most; size *= request.multiplier) sizes.push_back(size);
  return sizes;
}

bool crosses_over(const Request& request) {
  return std::ranges::none_of(std::array{"z", "A", "r", "s", "y", "q"},
                              [&](const char* flag) { return request.has(flag); });
}

}  // namespace

uint64_t most_workers(const Request& request) {
  return request.throughput() ? std::ranges::max(request.worker_counts) : 1;
}

bool sweeps(const Request& request) {
  return request.has("a") || request.has("A") || request.file_sizes.size() > 1 ||
         request.record_sizes.size() > 1;
}

std::vector<uint64_t> file_axis(const Request& request) {
  if (!request.file_sizes.empty()) return request.file_sizes;
  if (!sweeps(request)) return {512};
  return sweep_axis(request, "n", request.min_file, "g", request.max_file);
}

std::vector<uint64_t> record_axis(const Request& request) {
  if (!request.record_sizes.empty()) return request.record_sizes;
  if (!sweeps(request)) return {4};
  return sweep_axis(request, "y", request.min_record, "q", request.max_record);
}

GridAxes axes_of(const Request& request) {
  return {.file_kib = file_axis(request),
          .record_kib = record_axis(request),
          .workers = request.throughput() ? request.worker_counts : std::vector<uint64_t>{1},
          .splits_size = request.throughput() && request.has("+k"),
          .crosses_over = sweeps(request) && crosses_over(request)};
}

std::vector<Cell> grid(const Request& request) {
  std::vector<Cell> cells = grid_cells(axes_of(request));
  // Throughput mode leaves out no count of workers.
  if (cells.size() < request.worker_counts.size()) cells.clear();
  return cells;
}

}  // namespace lockstep::iozone
