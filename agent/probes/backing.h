#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/probes/block_device.h"
#include "agent/probes/mounts.h"
#include "proto/record.pb.h"

namespace lockstep {

bool lives_on_a_server(const Mount& mount);

// What lies beneath a mounted target, as far as this host can see, and the counters that are worth
// trusting there. Reading them never waits on the storage.
class Backing {
 public:
  // `fd` is the target: a directory, a file or a block device. O_PATH will do.
  explicit Backing(int fd);

  bool in_memory() const { return in_memory_; }
  bool is_remote() const { return lives_on_a_server(mount_); }
  bool has_hidden_cache() const;
  // The devices that count the target's bytes; none where that is not known.
  const BlockDevices& devices() const { return devices_; }

  // The smallest block that direct I/O is sure to take; 0 where that is not known.
  uint64_t direct_block() const;

  // The strongest evidence that there is: the mount's, the device's, or else the machine's.
  std::vector<pb::Counter> read_counters() const;
  // Rises while the device or server works, for anyone.
  uint64_t activity() const;

 private:
  void add_device_counters(std::vector<pb::Counter>& counters) const;
  void add_machine_counters(std::vector<pb::Counter>& counters) const;
  bool only_uses_disks() const;
  bool all_ways_are_counted() const;

  // The mount that holds the bytes: for an overlay, its upper layer's if that can be found.
  Mount mount_;
  bool in_memory_ = false;
  std::optional<std::filesystem::path> device_;
  BlockDevices devices_;
  // Whose other users are the target's neighbours.
  BlockDevices shared_;
  // Only where the target has no counters of its own.
  std::optional<BlockDevices> machine_disks_;
};

}  // namespace lockstep
