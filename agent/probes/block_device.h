#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace lockstep {

// A block device's totals since boot, for all of its users.
struct BlockTotals {
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t operations = 0;
};

// Nothing where the number is not a block device's, as with tmpfs or NFS.
std::optional<BlockTotals> read_block_totals(dev_t device);

// What block devices have supplied to this process, readahead included and cache hits not.
std::optional<uint64_t> own_device_read_bytes();

}  // namespace lockstep
