#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/analysis/settling.h"
#include "controller/storage/disk_setup.h"

namespace lockstep {

// --file, and the options that work only with it.
Options named_options();
// Throws bad_input where one is given without --file, or --file with what it cannot work with.
void check_named_options(const Settings& settings);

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

// From --settled.
std::optional<Settling> read_settling(const Settings& point);

// The test's job, without its files.
pb::FileJob named_job(const DiskSetup& setup, const DiskTest& test);
// The smallest file in which every kind of the job's operations has room.
uint64_t least_file_bytes(const pb::FileJob& job);

}  // namespace lockstep
