#include "agent/probes/backing.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <set>

#include "agent/probes/counter.h"
#include "agent/probes/kernel_text.h"
#include "agent/probes/mountstats.h"
#include "agent/probes/ports.h"
#include "common/descriptor.h"

namespace lockstep {
namespace {

// In a container the upper directory's path is the host's, and leads nowhere or somewhere else.
Descriptor open_upper_layer(int overlay, const Mount& mount) {
  Descriptor upper(::open(mount.option("upperdir").value_or("").c_str(), O_PATH | O_CLOEXEC));
  struct statvfs above{};
  struct statvfs below{};
  const bool same = upper && ::fstatvfs(overlay, &above) == 0 &&
                    ::fstatvfs(upper.get(), &below) == 0 && above.f_blocks == below.f_blocks;
  return same ? std::move(upper) : Descriptor();
}

// A btrfs has a made-up device number. Its source is one of its members.
BlockDevices btrfs_members(const Mount& mount) {
  std::error_code ignored;
  const auto source = std::filesystem::weakly_canonical(mount.source, ignored).filename();
  for (const auto& file_system : entries_of("/sys/fs/btrfs")) {
    BlockDevices members = entries_of(file_system / "devices");
    if (std::ranges::count(members, file_system / "devices" / source) > 0) return members;
  }
  return {};
}

void add_count(std::vector<pb::Counter>& counters, const char* name, uint64_t count,
               const std::string& scope = {}) {
  counters.push_back(make_counter(name, static_cast<double>(count), scope));
}

}  // namespace

bool lives_on_a_server(const Mount& mount) {
  static const std::set<std::string> kTypes = {
      "nfs",    "nfs4", "cifs",     "smb3",  "ceph",           "lustre",         "gpfs",
      "beegfs", "afs",  "orangefs", "pvfs2", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.sshfs",
      "wekafs", "panfs"};
  return kTypes.contains(mount.type);
}

Backing::Backing(int fd) : mount_(mount_of(fd)) {
  const Descriptor upper = mount_.type == "overlay" ? open_upper_layer(fd, mount_) : Descriptor();
  if (upper) mount_ = mount_of(upper.get());
  struct stat status{};
  ::fstat(upper ? upper.get() : fd, &status);
  if (S_ISBLK(status.st_mode)) mount_ = {.type = "block device"};
  device_ = find_block_device(S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev);
  in_memory_ = mount_.type == "tmpfs" || mount_.type == "ramfs" || mount_.type == "devtmpfs" ||
               (device_ && is_ram_disk(whole_disk(*device_)));

  BlockDevices members = mount_.type == "btrfs" ? btrfs_members(mount_) : BlockDevices();
  if (device_) members = {*device_};
  for (const auto& member : members) {
    const BlockDevices counting = counting_devices(member);
    if (counting.empty()) {
      devices_.clear();
      break;
    }
    devices_.insert(devices_.end(), counting.begin(), counting.end());
  }
  // Several members may mirror each other, and would seem to have other users.
  if (members.size() == 1 && !devices_.empty()) {
    const auto disk = whole_disk(members[0]);
    shared_ =
        disk.filename().string().starts_with("nvme") ? counting_devices(disk) : BlockDevices{disk};
  }
  if (devices_.empty() && !is_nfs(mount_)) machine_disks_ = machine_disks();
}

uint64_t Backing::direct_block() const {
  if (is_nfs(mount_)) return 1;
  static const std::set<std::string> kTypes = {"ext4", "xfs", "block device"};
  if (!device_ || !kTypes.contains(mount_.type)) return 0;
  const auto sector = read_numbers(whole_disk(*device_) / "queue/logical_block_size");
  return sector.empty() ? 0 : sector[0];
}

bool Backing::has_hidden_cache() const {
  static const std::set<std::string> kTypes = {"zfs", "virtiofs", "9p", "vboxsf", "prl_fs", "fuse"};
  // "fuseblk" is a local disk, whose own counters judge it.
  return is_remote() || kTypes.contains(mount_.type) || mount_.type.starts_with("fuse.") ||
         (device_ && is_cached_loop(whole_disk(*device_)));
}

bool Backing::only_uses_disks() const {
  static const std::set<std::string> kTypes = {"overlay", "btrfs", "zfs", "bcachefs"};
  return device_ || kTypes.contains(mount_.type);
}

// The machine's counters can refute a figure only if the bytes had no other way in or out.
bool Backing::all_ways_are_counted() const {
  // These go through a hypervisor, or drive a port from user space.
  static const std::set<std::string> kUnseen = {
      "virtiofs", "9p", "vboxsf", "prl_fs", "fuse.vmhgfs-fuse", "wekafs", "fuse.daos", "unknown"};
  if (!machine_disks_ || kUnseen.contains(mount_.type)) return false;
  if (only_uses_disks()) return !machine_disks_->empty();
  const PortsInSight ports = ports_in_sight();
  const bool server_is_here = mount_.option("addr").value_or("").starts_with("127.");
  return ports == PortsInSight::kHardware || server_is_here ||
         (ports == PortsInSight::kOnlyLoopback && !is_remote());
}

std::vector<pb::Counter> Backing::read_counters() const {
  // Mounts that share a cache also share a device number, and one set of counters.
  if (const auto nfs = is_nfs(mount_) ? read_mountstats(mount_.point) : std::nullopt) {
    return nfs->as_counters(fmt::format("mount {}", mount_.device));
  }
  std::vector<pb::Counter> counters;
  // DAX goes past the block layer.
  const std::string dax = mount_.option("dax").value_or("never");
  if (in_memory_ || dax.empty() || dax == "always") return counters;
  add_device_counters(counters);
  if (devices_.empty() && all_ways_are_counted()) add_machine_counters(counters);
  return counters;
}

void Backing::add_device_counters(std::vector<pb::Counter>& counters) const {
  const BlockTotals totals = read_block_totals(devices_);
  const std::string scope = devices_.empty() ? "" : "device " + devices_[0].filename().string();
  // ZFS charges a process for its cache hits, and a FUSE daemon is charged in its place.
  const bool charged_fairly =
      only_uses_disks() && mount_.type != "zfs" && !mount_.type.starts_with("fuse");
  if (const auto supplied = charged_fairly ? own_device_read_bytes() : std::nullopt) {
    add_count(counters, "device_read_bytes", *supplied, process_scope());
  } else if (!devices_.empty()) {
    add_count(counters, "device_read_bytes", totals.read_bytes, scope);
  }
  // A process is charged for writes when it dirties a page, so only the device's count is proof.
  if (!devices_.empty()) add_count(counters, "device_written_bytes", totals.written_bytes, scope);
  if (shared_.empty()) return;
  const BlockTotals all = read_block_totals(shared_);
  const std::string disk = "disk " + shared_[0].filename().string();
  add_count(counters, "disk_users_read_bytes", all.read_bytes, disk);
  // That journal takes every byte a second time.
  if (mount_.option("data") != "journal") {
    add_count(counters, "disk_users_written_bytes", all.written_bytes, disk);
  }
}

void Backing::add_machine_counters(std::vector<pb::Counter>& counters) const {
  const BlockTotals disks = read_block_totals(machine_disks_.value());
  const PortTotals ports = only_uses_disks() ? PortTotals() : read_all_port_totals();
  add_count(counters, "machine_read_bytes", disks.read_bytes + ports.received_bytes, "machine");
  add_count(counters, "machine_written_bytes", disks.written_bytes + ports.sent_bytes, "machine");
}

uint64_t Backing::activity() const {
  if (is_nfs(mount_)) return read_mountstats(mount_.point).value_or(MountStats{}).useful_calls();
  if (!devices_.empty()) return read_block_totals(devices_).operations;
  if (in_memory_ || is_remote()) return 0;
  // Pages are counted as they are written back, even to a device that keeps no count.
  return read_block_totals(machine_disks_.value_or(BlockDevices())).operations +
         read_keyed_number("/proc/vmstat", "nr_written").value_or(0);
}

}  // namespace lockstep
