#include "agent/workloads/integrity/operations.h"

#include <algorithm>

#include "common/entry_name.h"
#include "common/units.h"

namespace lockstep {
namespace {

using pb::Order;
using Report = pb::OrderReport;

constexpr size_t kWholeFileBytes = 4 * kKiB;
// Several pages, so that a reader could meet two versions.
constexpr size_t kReplacedBytes = 16 * kKiB;
constexpr int kMostDamageInAReport = 4;
constexpr Nanos kPatienceWithAReplacedFile = 500ms;

std::string file_of(const Order& order, uint64_t index = 0) {
  return EntryName('f', order.file()).at(index);
}

std::string claimed_name(const Order& order) {
  return EntryName(order.way() == Order::MKDIR ? 'd' : 'r', order.file()).at(order.first());
}

// Where a write to a ring goes.
struct Slot {
  std::string name;
  uint64_t offset = 0;
  size_t bytes = 0;
  Stamp stamp;
};

Slot slot_of(const pb::IntegrityJob& job, const Order& order, uint64_t write) {
  const bool of_files = order.way() == Order::FILES;
  const uint64_t slot = write % order.slots();
  const size_t bytes = of_files ? kWholeFileBytes : job.block();
  return {file_of(order, of_files ? slot : 0),
          of_files ? 0 : slot * bytes,
          bytes,
          {job.key(), order.file(), write, slot * bytes}};
}

pb::Damage absence(uint64_t write, const char* found) {
  pb::Damage damage;
  damage.set_kind("missing");
  damage.set_write(write);
  damage.set_found(found);
  return damage;
}

bool means_unsupported(int number) {
  return number == EOPNOTSUPP || number == ENOSYS || number == ENOLCK;
}

}  // namespace

Operations::Operations(const pb::IntegrityJob& job, SharedDirectory directory)
    : job_(job),
      directory_(std::move(directory)),
      buffer_(std::max<size_t>(job.block(), kReplacedBytes)) {}

Operations::Status Operations::perform(const Order& order, uint64_t number, Report& report) {
  const Stamp version{job_.key(), order.file(), number};
  switch (order.kind()) {
    case Order::WRITE:
      write_to_ring(order, number);
      break;
    case Order::CHECK:
      check_ring(order, number, report);
      break;
    case Order::PUBLISH:
      put(file_of(order), stamped(version, kWholeFileBytes), 0, false);
      break;
    case Order::REPLACE:
      replace(order, file_of(order), stamped(version, kReplacedBytes));
      break;
    case Order::READ:
      return read(order, report);
    case Order::READ_REPLACED:
      return read_unless_dropped(order, report);
    case Order::CLAIM:
      return claim(order);
    case Order::LOOK:
      return look(order);
    case Order::REMOVE:
      if (look(order) == Report::FAILED) return Report::FAILED;
      order.way() == Order::MKDIR ? tree().remove_directory(claimed_name(order))
                                  : tree().unlink(claimed_name(order));
      break;
    case Order::LOCK:
      return lock(order, report);
    case Order::UNLOCK:
      if (!tree_ || locked_name_.empty()) return Report::FAILED;
      write_open_file(locked_name_, stamped(version, kWholeFileBytes), 0);
      tree_->flush_file();
      tree_->close();
      locked_name_.clear();
      break;
    default:
      return Report::UNSUPPORTED;
  }
  return Report::DONE;
}

Tree& Operations::tree() {
  if (!tree_) tree_ = directory_.open();
  return *tree_;
}

std::span<std::byte> Operations::stamped(const Stamp& stamp, size_t bytes) {
  const std::span<std::byte> data = std::span(buffer_).first(bytes);
  stamp_sectors(data, stamp);
  return data;
}

std::span<std::byte> Operations::read_open_file(uint64_t offset, size_t bytes) {
  const std::span<std::byte> data = std::span(buffer_).first(bytes);
  size_t at = 0;
  for (size_t got = 1; at < bytes && got > 0; at += got)
    got = tree().read(data.subspan(at), offset + at);
  std::ranges::fill(data.subspan(at), std::byte{0});
  return data;
}

void Operations::write_open_file(const std::string& name, std::span<const std::byte> data,
                                 uint64_t offset) {
  for (size_t at = 0, taken = 0; at < data.size(); at += taken) {
    taken = tree().write(data.subspan(at), offset + at);
    if (taken == 0) throw tree().error("write", name, ENOSPC);
  }
}

bool Operations::open_to_write(const std::string& name) {
  const int number = tree().open(name, Tree::Use::kOverwrite);
  if (number == 0) return false;
  if (number != ENOENT) throw tree().error("open", name, number);
  tree().must_open(name, Tree::Use::kCreate);
  return true;
}

void Operations::put(const std::string& name, std::span<const std::byte> data, uint64_t offset,
                     bool is_stable) {
  // An earlier attempt may have made the file, and not its name, stable.
  const bool is_new = open_to_write(name) || offset == 0;
  write_open_file(name, data, offset);
  if (is_stable) tree().flush_file();
  tree().close();
  if (is_stable && is_new) tree().flush_names();
}

void Operations::replace(const Order& order, const std::string& name,
                         std::span<const std::byte> data) {
  const std::string draft = EntryName('r', order.file()).at(0);
  open_to_write(draft);
  write_open_file(draft, data, 0);
  tree().flush_file();
  tree().close();
  tree().rename(draft, name);
}

void Operations::write_to_ring(const Order& order, uint64_t write) {
  const Slot slot = slot_of(job_, order, write);
  const std::span<std::byte> data = stamped(slot.stamp, slot.bytes);
  // Some servers make a new name stable only with the next flush of its file, so one follows.
  if (order.way() == Order::FILES && !tree().holds_objects()) replace(order, slot.name, data);
  put(slot.name, data, slot.offset, true);
}

void Operations::note(std::optional<pb::Damage> damage, const std::string& name, uint64_t offset,
                      Report& report) const {
  if (!damage) return;
  report.set_damaged(report.damaged() + 1);
  if (report.damage_size() == kMostDamageInAReport) return;
  damage->set_file(name);
  damage->set_offset(damage->offset() + offset);
  *report.add_damage() = std::move(*damage);
}

void Operations::check_ring(const Order& order, uint64_t write, Report& report) {
  const Slot slot = slot_of(job_, order, write);
  if (!tree_ && directory_.is_gone())
    return note(absence(write, "no directory of the test"), slot.name, slot.offset, report);
  // Whatever this host remembers of the names and the sizes may be from before the writes.
  if (report.done() == 0 && tree().has_cache()) tree().stat(".");
  const int number = tree().open(slot.name, Tree::Use::kRead);
  if (number == ENOENT) return note(absence(write, "no such file"), slot.name, slot.offset, report);
  if (number != 0) throw tree().error("open", slot.name, number);
  if (report.done() == 0 || order.way() == Order::FILES) {
    if (tree().has_cache()) tree().stat(slot.name);
    tree().evict_file();
  }
  const std::span<std::byte> data = read_open_file(slot.offset, slot.bytes);
  tree().close();
  note(find_damage(data, slot.stamp), slot.name, slot.offset, report);
}

Operations::Status Operations::read(const Order& order, Report& report) {
  const std::string name = file_of(order);
  const bool is_replaced = order.kind() == Order::READ_REPLACED;
  const int number = tree().open(name, Tree::Use::kRead);
  if (number == ENOENT && is_replaced) {
    note(absence(0, "no such file"), name, 0, report);
    return Report::DONE;
  }
  if (number == ENOENT || (number == ESTALE && is_replaced)) return Report::FAILED;
  if (number != 0) throw tree().error("open", name, number);
  try {
    const std::span<std::byte> data =
        read_open_file(0, is_replaced ? kReplacedBytes : kWholeFileBytes);
    tree().close();
    note(
        find_damage(data, {job_.key(), order.file(), is_replaced ? 0 : order.first()}, is_replaced),
        name, 0, report);
  } catch (const Error& error) {
    // NFS does not keep a replaced file for those who have it open.
    if (!is_replaced || (error.error_number() != ESTALE && error.error_number() != ENOENT)) throw;
    return Report::FAILED;
  }
  return Report::DONE;
}

// An NFSv3 server may drop a call that meets a file as it is removed, and a kernel client would
// send it again only after a minute.
Operations::Status Operations::read_unless_dropped(const Order& order, Report& report) {
  tree().set_patience(kPatienceWithAReplacedFile);
  try {
    const Status status = read(order, report);
    tree().set_patience(std::nullopt);
    return status;
  } catch (const Error& error) {
    if (error.error_number() != ETIMEDOUT) throw;
    forget();
    return Report::UNKNOWN;
  }
}

Operations::Status Operations::claim(const Order& order) {
  const std::string name = claimed_name(order);
  if (order.way() != Order::OPEN && tree().holds_objects()) return Report::UNSUPPORTED;
  if (order.way() == Order::MKDIR)
    return tree().make_directory(name) ? Report::DONE : Report::FAILED;
  const bool links = order.way() == Order::LINK;
  const int number =
      links ? tree().link(file_of(order), name) : tree().open(name, Tree::Use::kCreate);
  if (number == EEXIST) return Report::FAILED;
  if ((links && number == EPERM) || means_unsupported(number)) return Report::UNSUPPORTED;
  if (number != 0) throw tree().error("create", name, number);
  if (!links) tree().close();
  return Report::DONE;
}

Operations::Status Operations::look(const Order& order) {
  const std::string name = claimed_name(order);
  const int number = tree().open(name, Tree::Use::kRead);
  if (number == ENOENT) return Report::FAILED;
  if (number != 0 && number != EISDIR) throw tree().error("open", name, number);
  if (number == 0) tree().close();
  return Report::DONE;
}

Operations::Status Operations::lock(const Order& order, Report& report) {
  locked_name_ = file_of(order);
  tree().must_open(locked_name_, Tree::Use::kUpdate);
  const int number = tree().try_lock(order.way() == Order::FLOCK ? Tree::Lock::kWholeFile
                                                                 : Tree::Lock::kByteRange);
  if (number == 0) {
    report.set_counter(stamp_in(read_open_file(0, kWholeFileBytes)).value_or(Stamp()).write);
    return Report::DONE;
  }
  tree().close();
  if (number == EAGAIN) return Report::FAILED;
  if (means_unsupported(number)) return Report::UNSUPPORTED;
  throw tree().error("lock", locked_name_, number);
}

}  // namespace lockstep
