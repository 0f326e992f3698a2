#include "controller/families/disk/pass_table.h"

#include <algorithm>
#include <array>

#include "common/units.h"

namespace lockstep {

std::span<const DiskPass> disk_passes() {
  using Job = pb::FileJob;
  static constexpr auto kPasses = std::to_array<DiskPass>({
      {"write", Job::WRITE, Job::SEQUENTIAL, "sync"},
      {"rewrite", Job::WRITE, Job::SEQUENTIAL, "sync"},
      {"read", Job::READ, Job::SEQUENTIAL, "sync"},
      {"reread", Job::READ, Job::SEQUENTIAL, "sync"},
      {"randread", Job::READ, Job::RANDOM, "sync"},
      {"randwrite", Job::WRITE, Job::RANDOM, "sync"},
      {"backread", Job::READ, Job::BACKWARD, "sync"},
      {"recrewrite", Job::WRITE, Job::SAME_BLOCK, "sync"},
      {"strideread", Job::READ, Job::IOZONE_STRIDED, "sync"},
      {"fwrite", Job::WRITE, Job::SEQUENTIAL, "stdio"},
      {"frewrite", Job::WRITE, Job::SEQUENTIAL, "stdio"},
      {"fread", Job::READ, Job::SEQUENTIAL, "stdio"},
      {"freread", Job::READ, Job::SEQUENTIAL, "stdio"},
      {"mixed", Job::MIXED, Job::RANDOM, "sync"},
      {"pwrite", Job::WRITE, Job::SEQUENTIAL, "psync"},
      {"repwrite", Job::WRITE, Job::SEQUENTIAL, "psync"},
      {"pread", Job::READ, Job::SEQUENTIAL, "psync"},
      {"repread", Job::READ, Job::SEQUENTIAL, "psync"},
      {"pwritev", Job::WRITE, Job::RANDOM, "vector"},
      {"repwritev", Job::WRITE, Job::RANDOM, "vector"},
      {"preadv", Job::READ, Job::RANDOM, "vector"},
      {"repreadv", Job::READ, Job::RANDOM, "vector"},
  });
  return kPasses;
}

const DiskPass& disk_pass(std::string_view name) {
  return *std::ranges::find(disk_passes(), name, &DiskPass::name);
}

Params GridCell::params() const {
  return Params()
      .set("size", file_kib * kKiB)
      .set("block", record_kib * kKiB)
      .set("workers", workers);
}

std::vector<GridCell> grid_cells(const GridAxes& axes) {
  constexpr uint64_t kCrossoverFileKib = 16UL * 1024;
  constexpr uint64_t kCrossoverRecordKib = 64;
  std::vector<GridCell> cells;
  for (const uint64_t workers : axes.workers) {
    for (const uint64_t size : axes.file_kib) {
      const uint64_t file = size / (axes.splits_size ? workers : 1);
      const bool skips_small = axes.crosses_over && file > kCrossoverFileKib;
      for (const uint64_t record : axes.record_kib) {
        if (record > file || (skips_small && record < kCrossoverRecordKib)) continue;
        cells.push_back({file, record, workers});
      }
    }
  }
  return cells;
}

}  // namespace lockstep
