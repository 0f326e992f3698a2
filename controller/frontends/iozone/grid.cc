#include "controller/frontends/iozone/grid.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.h"

namespace lockstep::iozone {
namespace {

// To save time, a plain -a gives files above this size no records below that one.
constexpr uint64_t kCrossoverFileKib = 16UL * 1024;
constexpr uint64_t kCrossoverRecordKib = 64;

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

std::vector<Cell> grid(const Request& request) {
  std::vector<Cell> cells;
  for (const uint64_t workers : request.worker_counts) {
    const uint64_t file = file_axis(request).front() / (request.has("+k") ? workers : 1);
    if (file < record_axis(request).front()) return {};
    cells.push_back({file, record_axis(request).front(), workers});
  }
  if (request.throughput()) return cells;
  for (const uint64_t file : file_axis(request)) {
    const bool skips_small = crosses_over(request) && file > kCrossoverFileKib;
    for (const uint64_t record : record_axis(request)) {
      if (record > file || (skips_small && record < kCrossoverRecordKib)) continue;
      cells.push_back({file, record});
    }
  }
  return cells;
}

}  // namespace lockstep::iozone
