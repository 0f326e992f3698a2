#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include "controller/families/disk/disk_job.h"

namespace lockstep {

// The options under this heading work only with --file.
inline constexpr const char* kNamedFilesGroup = "Named files";

// An amount in bytes, or a share of a file.
struct Portion {
  uint64_t bytes = 0;
  double percent = 0;

  uint64_t of(uint64_t whole) const;
};
Portion read_portion(const Settings& point, const std::string& name);

struct SizeRange {
  uint64_t least = 0;
  uint64_t most = 0;
};
// From --file-size; 0 without it.
SizeRange read_file_sizes(const Settings& point);

// The test's job, without its files, from the one that all tests share.
pb::FileJob named_job(pb::FileJob job, const Settings& point, const DiskTest& test, bool is_timed);
// The smallest file in which every kind of the job's operations has room.
uint64_t least_file_bytes(const pb::FileJob& job);

}  // namespace lockstep
