#include "agent/probes/block_device.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include "agent/probes/kernel_text.h"

namespace lockstep {

std::optional<BlockTotals> read_block_totals(dev_t device) {
  // The kernel counts in these whatever the device's own sector size.
  constexpr uint64_t kSector = 512;
  const std::vector<uint64_t> stat =
      read_numbers(fmt::format("/sys/dev/block/{}:{}/stat", major(device), minor(device)));
  if (stat.size() < 7) return std::nullopt;
  const uint64_t discards = stat.size() > 11 ? stat[11] : 0;
  return BlockTotals{.read_bytes = stat[2] * kSector,
                     .written_bytes = stat[6] * kSector,
                     .operations = stat[0] + stat[4] + discards};
}

std::optional<uint64_t> own_device_read_bytes() {
  return read_keyed_number("/proc/self/io", "read_bytes:");
}

}  // namespace lockstep
