#include "controller/trace/file_model.h"

#include <fmt/format.h>
#include <bit>

#include "common/error.h"
#include "common/limits.h"
#include "common/random.h"

namespace lockstep {
namespace {

constexpr uint64_t kPage = 4 * kKiB;
// Threads that use the same stretch of a file keep their order.
constexpr uint64_t kStretchPages = 32;
constexpr size_t kMostStretches = 1'000'000;
constexpr size_t kMostOpenFiles = 60'000;
// A handle's next user waits for its last, which by then has long finished.
constexpr size_t kSpareHandles = 256;
constexpr size_t kOldFilesToSample = 500;
// Linux moves no more in one call.
constexpr uint64_t kLongestTransfer = 2 * kGiB;
constexpr uint64_t kMostListed = 10'000'000;

uint64_t whole_pages(uint64_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

void require_sane_extent(const FileCall& call) {
  const bool moves =
      call.kind == CallKind::kRead || call.kind == CallKind::kWrite || call.kind == CallKind::kCopy;
  if (call.kind == CallKind::kLock) return;
  if (call.offset > kMaxFileBytes || call.length > (moves ? kLongestTransfer : kMaxFileBytes) ||
      (call.kind == CallKind::kCopy && call.value > kMaxFileBytes))
    throw bad_input(
        "the offset or the length is beyond the limit of 1 PiB in a file and 2 GiB in a call; make "
        "the trace again");
}

}  // namespace

FileModel::FileModel(PathTable& paths, CallOrder& order) : paths_(paths), order_(order), slots_(1) {
  top_.inode = old_inodes_.emplace_back(
      std::make_shared<Inode>(Inode{.type = FileType::kDirectory, .old_path = 0}));
}

FileCall FileModel::apply(FileCall call) {
  require_sane_extent(call);
  while (call.kind == CallKind::kSync && !dirty_.empty()) flush(**dirty_.begin());
  const std::string_view fields = call.row().fields;
  const bool is_on_path = fields.starts_with('p');
  const uint64_t path = is_on_path ? call.subject : call.object;
  if (fields.empty() || (call.kind == CallKind::kOpen ? open(call)
                         : is_on_path                 ? apply_to_path(call)
                                                      : apply_to_handle(call)))
    return call;
  ++misfits_;
  return {.kind = is_on_path || call.kind == CallKind::kOpen ? CallKind::kMiss : CallKind::kMark,
          .subject = path};
}

FileModel::Entry* FileModel::locate(uint64_t path, bool infers) {  // NOLINT(misc-no-recursion)
  if (path == 0) return &top_;
  const Entry* parent = existing(paths_.parent(path), FileType::kDirectory, infers);
  if (parent == nullptr) return nullptr;
  const auto [entry, is_new] = parent->inode->entries.try_emplace(paths_.word(path));
  if (is_new) entry->second.undecided_in = parent->inode->old_path;
  return &entry->second;
}

FileModel::Entry* FileModel::existing(uint64_t path, FileType type,
                                      bool infers) {  // NOLINT(misc-no-recursion)
  Entry* entry = locate(path, infers);
  if (entry == nullptr) return nullptr;
  order_.use(entry->order);
  if (entry->undecided_in && infers) make_old(*entry, paths_.word(path));
  return entry->inode && takes_type(*entry->inode, type) ? entry : nullptr;
}

FileModel::Entry* FileModel::vacant(uint64_t path) {
  Entry* entry = locate(path, true);
  if (entry == nullptr || entry->inode) return nullptr;
  entry->undecided_in.reset();
  order_.change(entry->order);
  return entry;
}

void FileModel::make_old(Entry& entry, uint32_t word) {
  const uint32_t path =
      paths_.child(std::exchange(entry.undecided_in, std::nullopt).value_or(0), word);
  entry.inode = old_inodes_.emplace_back(std::make_shared<Inode>(
      Inode{.id = ++next_id_, .old_path = path, .is_surely_old = true, .has_old_data = true}));
}

std::shared_ptr<FileModel::Inode> FileModel::make_inode(FileType type) {
  footprint_.inodes = std::max(footprint_.inodes, ++inodes_now_);
  return std::make_shared<Inode>(Inode{.type = type, .id = ++next_id_});
}

void FileModel::release(Inode& inode) {
  if (--inode.holders > 0) return;
  dirty_.erase(&inode);
  charge(inode, 0);
  if (!inode.old_path) --inodes_now_;
}

void FileModel::charge(Inode& inode, uint64_t bytes) {
  bytes_now_ +=
      static_cast<double>(bytes) - static_cast<double>(std::exchange(inode.charged, bytes));
  footprint_.bytes = std::max(footprint_.bytes, bytes_now_);
}

bool FileModel::takes_type(Inode& inode, FileType type) {
  if (inode.type == FileType::kUnknown) inode.type = type;
  return type == FileType::kUnknown || type == inode.type;
}

// A file that is longer than the job has made it was so beforehand.
void FileModel::learn_size(Inode& inode, uint64_t size) {
  if (!inode.has_old_data || size <= inode.size || !takes_type(inode, FileType::kFile)) return;
  inode.size = inode.old_size = inode.flushed_size = size;
}

bool FileModel::open(FileCall& call) {
  using namespace open_flag;  // NOLINT(google-build-using-namespace)
  if (held_.size() == kMostOpenFiles)
    throw bad_input(fmt::format("over {} files are open at once, the limit; record a smaller job",
                                kMostOpenFiles));
  const auto [place, is_new] = held_.try_emplace(call.subject);
  if (!is_new) throw bad_input("it opens a handle that is open already; make the trace again");
  Entry* entry = locate(call.object, true);
  if (entry == nullptr) return false;
  if (entry->undecided_in && !(call.has(kCreate) && call.has(kExclusive | kTruncate))) {
    make_old(*entry, paths_.word(call.object));
    entry->inode->is_surely_old = !call.has(kCreate);
    if (call.has(kCreate)) order_.change(entry->order);
  } else if (entry->inode) {
    call.value &= ~kExclusive;
  } else if (!call.has(kDirectory)) {
    call.value |= kCreate;
    vacant(call.object)->inode = make_inode(FileType::kFile);
  }
  order_.use(entry->order);
  // A descriptor that came from elsewhere is taken to be for writing too.
  if (entry->inode && entry->inode->type == FileType::kDirectory) call.value &= kRead | kDirectory;
  const FileType type = call.has(kDirectory)                               ? FileType::kDirectory
                        : call.has(kWrite | kCreate | kTruncate | kDirect) ? FileType::kFile
                                                                           : FileType::kUnknown;
  if (!entry->inode || !takes_type(*entry->inode, type)) return false;
  if (type == FileType::kDirectory) call.value = kRead | kDirectory;
  if (!call.has(kWrite)) call.value |= kRead;
  if (call.has(kTruncate)) resize(*entry->inode, 0);
  if (free_slots_.size() < kSpareHandles) {
    free_slots_.push_front(handles());
    slots_.emplace_back();
  }
  place->second = {entry->inode, free_slots_.front(), call.value};
  free_slots_.pop_front();
  ++entry->inode->holders;
  order_.change(slots_[call.subject = place->second.slot]);
  return true;
}

FileModel::Held& FileModel::held_as(uint64_t handle) {
  const auto found = held_.find(handle);
  if (found == held_.end())
    throw bad_input("it uses a handle that is not open; make the trace again");
  order_.use(slots_[found->second.slot]);
  return found->second;
}

bool FileModel::apply_to_handle(FileCall& call) {
  const uint64_t handle = call.subject;
  Held& held = held_as(handle);
  call.subject = held.slot;
  if (call.kind != CallKind::kClose) return held.inode && apply_to_file(call, held);
  const bool was_open = held.inode != nullptr;
  if (was_open) {
    order_.change(slots_[held.slot]);
    free_slots_.push_back(held.slot);
    release(*held.inode);
  }
  held_.erase(handle);
  return was_open;
}

bool FileModel::apply_to_file(FileCall& call, Held& held) {
  Inode& inode = *held.inode;
  const bool is_writable = (held.flags & open_flag::kWrite) != 0;
  switch (call.kind) {
    case CallKind::kRead:
      // An append moves the position to the end, and no tracer sees where that is.
      if ((held.flags & open_flag::kAppend) != 0 && inode.written > 0 &&
          inode.size >= call.length &&
          (call.length < call.value || call.offset + call.length > inode.size))
        call.offset = inode.size - call.length;
      return read(held, call.offset, call.length);
    case CallKind::kWrite:
      return write(held, call.offset, call.length);
    case CallKind::kCopy: {
      Held& sink = held_as(call.object);
      call.object = sink.slot;
      return sink.inode && read(held, call.offset, call.length) &&
             write(sink, call.value, call.length);
    }
    case CallKind::kFlush:
      order_.follow(inode.last_write);
      flush(inode);
      return true;
    case CallKind::kTruncate:
      if (is_writable) resize(inode, call.length);
      return is_writable;
    case CallKind::kAllocate:
      if (!is_writable || call.length == 0) return false;
      order_.change(inode.extent);
      if (call.value == 0) inode.size = std::max(inode.size, call.offset + call.length);
      charge(inode, std::max(inode.charged, whole_pages(call.offset + call.length)));
      return true;
    case CallKind::kLock:
      order_.change(inode.locks);
      return true;
    case CallKind::kFstat:
      learn_size(inode, call.length);
      return true;
    case CallKind::kList:
      held.listed = call.length == 0 ? 0 : std::min(held.listed + call.length, kMostListed);
      inode.most_listed = std::max(inode.most_listed, held.listed);
      return takes_type(inode, FileType::kDirectory);
    default:
      return true;
  }
}

bool FileModel::read(Held& held, uint64_t offset, uint64_t length) {
  Inode& inode = *held.inode;
  if ((held.flags & open_flag::kRead) == 0 || !takes_type(inode, FileType::kFile)) return false;
  if (length > 0) learn_size(inode, offset + length);
  const uint64_t untouched = touch(inode, offset, length, false);
  if (!inode.has_old_data || untouched == 0) return true;
  // Data that the job reads and did not write was there, even below the end of what it wrote.
  if (inode.is_surely_old && inode.old_size == 0) inode.old_size = offset + length;
  const uint64_t end = std::min(offset + length, inode.old_size);
  inode.old_used = std::max(inode.old_used, end);
  if (end > offset && !has_forgotten_)
    footprint_.cold_bytes += static_cast<double>(std::min(untouched, end - offset));
  return true;
}

bool FileModel::write(Held& held, uint64_t& offset, uint64_t length) {
  Inode& inode = *held.inode;
  if ((held.flags & open_flag::kWrite) == 0) return false;
  if ((held.flags & open_flag::kAppend) != 0) offset = inode.size;
  touch(inode, offset, length, true);
  if (inode.has_old_data && offset < inode.old_size)
    inode.old_used = std::max(inode.old_used, std::min(offset + length, inode.old_size));
  inode.size = std::max(inode.size, offset + length);
  inode.written += whole_pages(length);
  if (std::exchange(inode.unflushed, inode.unflushed + length) == 0) dirty_.insert(&inode);
  inode.last_write = order_.call();
  const uint64_t growth =
      inode.size - (inode.has_old_data ? std::min(inode.old_size, inode.size) : 0);
  charge(inode, std::max(inode.charged, std::min(whole_pages(growth), inode.written)));
  if ((held.flags & (open_flag::kSync | open_flag::kDataSync | open_flag::kDirect)) != 0) {
    footprint_.flushed_bytes += static_cast<double>(std::exchange(inode.unflushed, 0));
    inode.flushed_size = inode.size;
  }
  return true;
}

// The job may have written one place many times, so only the growth is sure to be stored.
void FileModel::flush(Inode& inode) {
  dirty_.erase(&inode);
  const uint64_t growth =
      inode.size - std::min(std::exchange(inode.flushed_size, inode.size), inode.size);
  footprint_.flushed_bytes += static_cast<double>(
      std::min(std::exchange(inode.unflushed, 0), std::max(growth, uint64_t{1})));
}

void FileModel::resize(Inode& inode, uint64_t size) {
  order_.change(inode.extent);
  if (size < inode.size || size == 0) inode.has_old_data = false;
  inode.size = size;
  inode.flushed_size = std::min(inode.flushed_size, size);
  inode.unflushed = std::min(inode.unflushed, size);
  charge(inode, std::min(inode.charged, whole_pages(size)));
}

uint64_t FileModel::touch(Inode& inode, uint64_t offset, uint64_t length, bool writes) {
  order_.use(inode.extent);
  if (stretches_.size() > kMostStretches) {
    stretches_.clear();
    has_forgotten_ = true;
  }
  uint64_t untouched = 0;
  const uint64_t end = (offset + length + kPage - 1) / kPage;
  for (uint64_t page = offset / kPage; length > 0 && page < end;) {
    const uint64_t count = std::min(end - page, kStretchPages - (page % kStretchPages));
    const uint64_t pages = ((uint64_t{1} << count) - 1) << (page % kStretchPages);
    Stretch& stretch = stretches_[mix_bits(inode.id) + (page / kStretchPages)];
    untouched += std::popcount(pages & ~stretch.touched_pages) * kPage;
    stretch.touched_pages |= pages;
    writes ? order_.change(stretch.order) : order_.use(stretch.order);
    page += count;
  }
  return untouched;
}

bool FileModel::apply_to_path(FileCall& call) {
  switch (call.kind) {
    case CallKind::kMiss:
      if (Entry* entry = locate(call.subject, false)) {
        order_.use(entry->order);
        entry->undecided_in.reset();
      }
      return true;
    case CallKind::kMkdir:
    case CallKind::kSymlink: {
      Entry* entry = vacant(call.subject);
      if (entry != nullptr)
        entry->inode =
            make_inode(call.kind == CallKind::kMkdir ? FileType::kDirectory : FileType::kFile);
      return entry != nullptr;
    }
    case CallKind::kRmdir:
      return remove(existing(call.subject, FileType::kDirectory));
    case CallKind::kUnlink:
      return remove(existing(call.subject, FileType::kFile));
    case CallKind::kRename:
      return rename(call);
    case CallKind::kLink: {
      const Entry* from = existing(call.subject, FileType::kFile);
      Entry* to = from == nullptr ? nullptr : vacant(call.object);
      if (to != nullptr) ++(to->inode = from->inode)->holders;
      return to != nullptr;
    }
    default: {
      const bool is_typed =
          call.kind == CallKind::kStat && call.value <= static_cast<uint64_t>(FileType::kDirectory);
      const Entry* entry = existing(call.subject, FileType::kUnknown);
      // A link that was followed may show another type, and is there all the same.
      if (entry != nullptr && takes_type(*entry->inode, is_typed ? static_cast<FileType>(call.value)
                                                                 : FileType::kUnknown))
        learn_size(*entry->inode, call.length);
      return entry != nullptr;
    }
  }
}

bool FileModel::remove(Entry* entry) {
  const auto is_there = [](const auto& inner) { return inner.second.inode != nullptr; };
  if (entry == nullptr || entry == &top_ || std::ranges::any_of(entry->inode->entries, is_there))
    return false;
  order_.change(entry->order);
  entry->inode->most_listed = 0;
  release(*std::exchange(entry->inode, nullptr));
  return true;
}

bool FileModel::rename(FileCall& call) {
  Entry* from = existing(call.subject, FileType::kUnknown);
  // Nothing may move beneath itself.
  for (uint64_t above = call.object; above != 0; above = paths_.parent(above)) {
    if (above == call.subject) return false;
  }
  Entry* to = from == nullptr || from == &top_ ? nullptr : locate(call.object, true);
  if (to == nullptr || to->inode == from->inode) return false;
  if (to->inode) {
    const FileType type = from->inode->type != FileType::kUnknown ? from->inode->type
                          : to->inode->type != FileType::kUnknown ? to->inode->type
                                                                  : FileType::kFile;
    if (!takes_type(*from->inode, type) || !takes_type(*to->inode, type) || !remove(to))
      return false;
  }
  order_.change(from->order);
  call.value = static_cast<uint64_t>(from->inode->type);
  vacant(call.object);
  to->inode = std::move(from->inode);
  return true;
}

void FileModel::build(const std::function<void(const FileCall&)>& emit) {
  const auto make_file = [&](uint32_t path, uint64_t used, uint64_t size) {
    emit({.kind = CallKind::kOpen,
          .object = path,
          .value = open_flag::kWrite | open_flag::kCreate | open_flag::kExclusive});
    for (uint64_t offset = 0; offset < used; offset += kGiB)
      emit({.kind = CallKind::kWrite, .offset = offset, .length = std::min(used - offset, kGiB)});
    // What the job only sees the size of needs no data.
    if (size > used) emit({.kind = CallKind::kTruncate, .length = size});
    emit({.kind = CallKind::kClose});
    footprint_.bytes += static_cast<double>(whole_pages(used));
    footprint_.old_bytes += static_cast<double>(used);
    ++footprint_.inodes;
    if (used > 0) footprint_.old_files.emplace_back(path, used);
  };
  for (const auto& inode : old_inodes_) {
    const uint32_t path = inode->old_path.value_or(0);
    if (inode->type != FileType::kDirectory) {
      if (inode->is_surely_old || inode->old_size > 0)
        make_file(path, inode->old_used, inode->old_size);
      continue;
    }
    if (path != 0) emit({.kind = CallKind::kMkdir, .subject = path});
    ++footprint_.inodes;
    // A listing also has "." and "..". No real name holds a slash.
    const auto known = std::ranges::count_if(
        inode->entries, [](const auto& entry) { return entry.second.inode != nullptr; });
    for (uint64_t count = known + 2; count < inode->most_listed; ++count)
      make_file(paths_.child(path, fmt::format("/{}", count)), 0, 0);
  }
  auto& largest = footprint_.old_files;
  std::ranges::sort(largest, std::greater(), &std::pair<uint32_t, uint64_t>::second);
  largest.resize(std::min(largest.size(), kOldFilesToSample));
}

}  // namespace lockstep
