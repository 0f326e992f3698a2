#include "agent/probes/block_device.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <linux/magic.h>
#include <sys/vfs.h>
#include <algorithm>

#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/units.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// An NVMe multipath head, nvme0n1, has its paths beside it in /sys/block: nvme0c0n1, nvme0c1n1.
BlockDevices devices_beneath(const fs::path& disk, const fs::path& all) {
  BlockDevices beneath = entries_of(disk / "slaves");
  const std::string name = disk.filename();
  if (!name.starts_with("nvme") || name.find('c') != std::string::npos) return beneath;
  const size_t space = name.rfind('n');
  for (const fs::path& other : entries_of(all)) {
    const std::string path_name = other.filename();
    if (path_name.starts_with(name.substr(0, space) + "c") &&
        path_name.ends_with(name.substr(space))) {
      beneath.push_back(other);
    }
  }
  return beneath;
}

bool counts_are_on(const fs::path& disk) { return read_kernel_file(disk / "queue/iostats") != "0"; }

}  // namespace

BlockTotals read_block_totals(const BlockDevices& devices) {
  // The kernel counts in these whatever the device's own sector size.
  constexpr uint64_t kSector = 512;
  BlockTotals totals;
  for (const fs::path& device : devices) {
    const std::vector<uint64_t> stat = read_numbers(device / "stat");
    if (stat.size() < 7) continue;
    totals.read_bytes += stat[2] * kSector;
    totals.written_bytes += stat[6] * kSector;
    const uint64_t discards = stat.size() > 11 ? stat[11] : 0;
    totals.operations += stat[0] + stat[4] + discards;
  }
  return totals;
}

std::optional<fs::path> find_block_device(dev_t number) {
  std::error_code missing;
  fs::path device =
      fs::canonical(fmt::format("/sys/dev/block/{}:{}", major(number), minor(number)), missing);
  return missing ? std::nullopt : std::optional(std::move(device));
}

fs::path whole_disk(const fs::path& device) {
  std::error_code ignored;
  return fs::exists(device / "partition", ignored) ? fs::canonical(device, ignored).parent_path()
                                                   : device;
}

bool is_ram_disk(const fs::path& device) {
  const std::string name = device.filename();
  return name.starts_with("zram") || name.starts_with("ram");
}

bool is_cached_loop(const fs::path& disk) {
  if (read_kernel_file(disk / "loop/dio") != "0") return false;
  // A file in memory has no storage behind it for a cache to hide.
  struct statfs beneath{};
  return ::statfs(read_kernel_file(disk / "loop/backing_file").value_or("").c_str(), &beneath) <
             0 ||
         beneath.f_type != TMPFS_MAGIC;
}

BlockDevices counting_devices(const fs::path& device, const fs::path& all) {
  const fs::path disk = whole_disk(device);
  // Any device in use has had its partition table or its superblock read.
  if (counts_are_on(disk) && read_block_totals({disk}).operations > 0) return {device};
  BlockDevices counting;
  for (const fs::path& lower : devices_beneath(disk, all)) {
    // A path that stands by has counted nothing yet, and will when it is used.
    const bool is_leaf = devices_beneath(whole_disk(lower), all).empty();
    const BlockDevices found = is_leaf && counts_are_on(whole_disk(lower))
                                   ? BlockDevices{lower}
                                   : counting_devices(lower, all);
    if (found.empty()) return {};
    counting.insert(counting.end(), found.begin(), found.end());
  }
  return counting;
}

std::optional<BlockDevices> machine_disks(const fs::path& all) {
  BlockDevices disks;
  for (const fs::path& disk : entries_of(all)) {
    if (is_ram_disk(disk) || read_kernel_file(disk / "size") == "0" ||
        !devices_beneath(disk, all).empty()) {
      continue;
    }
    if (!counts_are_on(disk)) return std::nullopt;
    disks.push_back(disk);
  }
  return disks;
}

std::optional<uint64_t> own_device_read_bytes() {
  return read_keyed_number("/proc/self/io", "read_bytes:");
}

uint64_t own_written_bytes() {
  // The first misses io_uring and mappings, and the second misses FUSE.
  return std::max(read_keyed_number("/proc/self/io", "wchar:").value_or(0),
                  read_keyed_number("/proc/self/io", "write_bytes:").value_or(0));
}

uint64_t unwritten_bytes() {
  return kKiB * (read_keyed_number("/proc/meminfo", "Dirty:").value_or(0) +
                 read_keyed_number("/proc/meminfo", "Writeback:").value_or(0));
}

}  // namespace lockstep
