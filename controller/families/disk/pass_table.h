#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/model/group.h"
#include "proto/file_job.pb.h"

// IOzone's way of arranging disk tests: passes, each of which finds the file as the last one left
// it, on every cell of a grid of sizes.
namespace lockstep {

// The evidence that holds the time from a pass's first start until its untimed work has ended.
inline constexpr const char* kUntilSettled = "until_settled_s";

struct DiskPass {
  std::string_view name;
  // In a MIXED pass each worker only reads or only writes.
  pb::FileJob::Access access;
  pb::FileJob::Pattern pattern;
  // Unless the test names another.
  std::string_view engine;

  std::string test() const { return "iozone." + std::string(name); }
};

std::span<const DiskPass> disk_passes();
const DiskPass& disk_pass(std::string_view name);

struct GridCell {
  // For each worker.
  uint64_t file_kib = 0;
  uint64_t record_kib = 0;
  uint64_t workers = 1;

  auto operator<=>(const GridCell&) const = default;
  Params params() const;
};
// The inverse of params().
template <typename Values>
GridCell cell_of_params(const Values& params) {
  const auto number = [&](const char* name) {
    return static_cast<uint64_t>(params.at(name).number_value());
  };
  return {number("size") / 1024, number("block") / 1024, number("workers")};
}

struct GridAxes {
  std::vector<uint64_t> file_kib;
  std::vector<uint64_t> record_kib;
  std::vector<uint64_t> workers;
  // A file size is shared among the workers.
  bool splits_size = false;
  // To save time, large files get no small records.
  bool crosses_over = false;
};
// In running order, without those whose record is larger than the file.
std::vector<GridCell> grid_cells(const GridAxes& axes);

}  // namespace lockstep
