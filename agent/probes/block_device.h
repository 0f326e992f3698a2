#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace lockstep {

// Block devices are known by their directories in sysfs.
using BlockDevices = std::vector<std::filesystem::path>;

// Totals since boot, for all users.
struct BlockTotals {
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t operations = 0;
};

BlockTotals read_block_totals(const BlockDevices& devices);

// Nothing where the number is not a block device's, as with tmpfs or NFS.
std::optional<std::filesystem::path> find_block_device(dev_t number);
// The disk that a partition is part of; any other device is its own.
std::filesystem::path whole_disk(const std::filesystem::path& device);
bool is_ram_disk(const std::filesystem::path& device);
// A loop device that goes through the page cache of its file, which lies on other storage.
bool is_cached_loop(const std::filesystem::path& disk);

// The devices that count what this one moves: itself or, if it keeps no count, those beneath it,
// such as the paths of an NVMe multipath head. None if one of those keeps no count either.
BlockDevices counting_devices(const std::filesystem::path& device,
                              const std::filesystem::path& all = "/sys/block");
// The disks that no other lies beneath, so that a byte is counted once. Nothing if one of them
// keeps no count, since the sum would then be short.
std::optional<BlockDevices> machine_disks(const std::filesystem::path& all = "/sys/block");

// What block devices have supplied to this process, readahead included and cache hits not.
std::optional<uint64_t> own_device_read_bytes();
// What this process has written to files, whether or not it has left memory.
uint64_t own_written_bytes();
// What the whole machine has written to files that has not yet reached their storage.
uint64_t unwritten_bytes();

}  // namespace lockstep
