#include "controller/trace/traced_files.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "common/text.h"

namespace lockstep {
namespace {

using TracedFile = TracedProcess::OpenFile;
using Kind = CallKind;

uint64_t open_flags_in(std::string_view text) {
  using namespace open_flag;  // NOLINT(google-build-using-namespace)
  static const std::unordered_map<std::string, uint64_t> kFlags = {
      {"O_RDONLY", kRead},   {"O_WRONLY", kWrite},        {"O_RDWR", kRead | kWrite},
      {"O_CREAT", kCreate},  {"O_EXCL", kExclusive},      {"O_TRUNC", kTruncate},
      {"O_APPEND", kAppend}, {"O_DIRECT", kDirect},       {"O_DSYNC", kDataSync},
      {"O_SYNC", kSync},     {"O_DIRECTORY", kDirectory}, {"O_TMPFILE", kCreate}};
  // openat2 has them in a structure.
  if (text.starts_with("{flags=")) text = text.substr(7, text.find(',') - 7);
  uint64_t flags = 0;
  for (const std::string& word : split(text, '|'))
    flags |= kFlags.contains(word) ? kFlags.at(word) : 0;
  return flags;
}

bool is_the_systems(std::string_view path) {
  constexpr std::array<std::string_view, 11> kDirectories = {
      "bin", "dev", "etc", "lib", "lib32", "lib64", "proc", "run", "sbin", "sys", "usr"};
  const std::string_view top = path.substr(1, path.find('/', 1) - 1);
  return std::ranges::count(kDirectories, top) > 0 && !path.starts_with("/dev/shm/");
}

}  // namespace

// One system call that has returned.
class TracedFiles::Reading {
 public:
  // Its first path is that argument, and lies in the directory of the one before, if there is one.
  struct Row {
    void (Reading::*read)();
    size_t path = 0;
    Kind kind = Kind::kMark;
  };
  static const std::unordered_map<std::string_view, Row>& rows();

  Reading(TracedFiles& files, const StraceCall& call, TracedProcess& process, ThreadClock& clock,
          const Row& row)
      : files_(files),
        call_(call),
        process_(process),
        clock_(clock),
        row_(row),
        returned_(call.returned()) {}

 private:
  uint64_t number(size_t place) const { return leading_number(call_.argument(place)).value_or(0); }

  // Nothing for one outside the directory.
  std::optional<uint32_t> inside(const std::string& path) const {
    if (!path.starts_with('/')) return std::nullopt;
    if (files_.roots_.empty())
      return is_the_systems(path) ? std::nullopt : std::optional(files_.paths_.find(path));
    for (const std::string& root : files_.roots_) {
      if (root == "/" ||
          (path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/')))
        return files_.paths_.find(std::string_view(path).substr(root.size()));
    }
    return std::nullopt;
  }

  std::string path_of_descriptor(std::string_view descriptor) const {
    std::string shown = annotation_of(descriptor);
    if (descriptor.starts_with("AT_FDCWD"))
      return process_.directory = shown.empty() ? process_.directory : shown;
    const auto known = process_.descriptors.find(leading_number(descriptor).value_or(UINT64_MAX));
    return shown.empty() && known != process_.descriptors.end() ? known->second.file->path : shown;
  }

  std::string whole_path(size_t place, bool has_directory) const {
    const std::filesystem::path base =
        has_directory ? path_of_descriptor(call_.argument(place - 1)) : process_.directory;
    std::string path = (base / quoted_text(call_.argument(place))).lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
    return path;
  }
  std::string first_path() const { return whole_path(row_.path, row_.path > 0); }

  std::shared_ptr<TracedFile> opened(const std::string& path, uint64_t flags) const {
    auto file = std::make_shared<TracedFile>(TracedFile{path});
    if (const auto place = inside(path))
      clock_.emit({.kind = Kind::kOpen,
                   .subject = file->handle = ++files_.handles_,
                   .object = *place,
                   .value = flags});
    return file;
  }

  void install(uint64_t descriptor, std::shared_ptr<TracedFile> file) const {
    TracedProcess::Slot& slot = process_.descriptors[descriptor];
    slot.closes_on_exec = call_.mentions("_CLOEXEC");
    let_go(std::exchange(slot.file, std::move(file)), clock_);
  }

  // Null for one outside the directory. A descriptor may have come by a way that was not traced.
  TracedFile* file_at(size_t place) const {
    const std::string_view descriptor = call_.argument(place);
    const std::optional<uint64_t> fd = leading_number(descriptor);
    if (!fd) return nullptr;
    const std::string shown = annotation_of(descriptor);
    if (!shown.empty() && !shown.starts_with('/')) return nullptr;
    auto known = process_.descriptors.find(*fd);
    if (known == process_.descriptors.end() && !shown.empty())
      known = process_.descriptors
                  .emplace(*fd,
                           TracedProcess::Slot{opened(shown, open_flag::kRead | open_flag::kWrite)})
                  .first;
    return known == process_.descriptors.end() || known->second.file->handle == 0
               ? nullptr
               : known->second.file.get();
  }

  void on_file(FileCall call) const {
    const TracedFile* file = returned_ ? file_at(0) : nullptr;
    if (file == nullptr) return;
    call.subject = file->handle;
    clock_.emit(call);
  }

  // A call that fails has still looked its path up.
  void on_path(FileCall call, const std::string& path) const {
    const auto failed_with = [&](std::string_view error) {
      return call_.result.find(error) != std::string_view::npos;
    };
    if (!returned_)
      call = {.kind = failed_with("ENOENT") || failed_with("ENOTDIR") ? Kind::kMiss : Kind::kStat};
    const std::optional<uint32_t> place = inside(path);
    if (!place) return;
    call.subject = *place;
    clock_.emit(call);
  }

  void open() {
    const std::string_view text = call_.argument(row_.path + 1);
    uint64_t flags = call_.name == "creat"
                         ? open_flag::kWrite | open_flag::kCreate | open_flag::kTruncate
                         : open_flags_in(text);
    // What -y shows has its links resolved.
    std::string path = first_path();
    if (!returned_) return on_path({}, path);
    const bool is_nameless = text.find("O_TMPFILE") != std::string_view::npos;
    if (is_nameless) {
      path += "/nameless";
      flags &= ~open_flag::kDirectory;
    }
    if (const std::string shown = annotation_of(call_.result); !shown.empty()) path = shown;
    if (text.find("O_PATH") != std::string_view::npos) {
      on_path({.kind = Kind::kStat}, path);
      return install(*returned_, std::make_shared<TracedFile>(TracedFile{path}));
    }
    install(*returned_, opened(path, flags));
    if (is_nameless) on_path({.kind = Kind::kUnlink}, path);
  }

  void duplicate() {
    if (!returned_ || *returned_ == number(0)) return;
    file_at(0);
    if (const auto known = process_.descriptors.find(number(0));
        known != process_.descriptors.end())
      return install(*returned_, known->second.file);
    let_go(detach(process_, call_.result), clock_);
  }

  void close_range() {
    if (!returned_) return;
    // strace may show the highest number of all as "~0U".
    const uint64_t last = leading_number(call_.argument(1)).value_or(UINT64_MAX);
    auto& all = process_.descriptors;
    for (auto slot = all.lower_bound(number(0)); slot != all.end() && slot->first <= last;) {
      if (call_.mentions("_CLOEXEC")) {
        (slot++)->second.closes_on_exec = true;
      } else {
        let_go(std::move(all.extract(slot++).mapped().file), clock_);
      }
    }
  }

  void control() {
    const std::string_view command = call_.argument(1);
    if (command.starts_with("F_DUPFD")) return duplicate();
    if (command == "F_SETFD" && process_.descriptors.contains(number(0)))
      process_.descriptors[number(0)].closes_on_exec = call_.mentions("FD_CLOEXEC");
    if (command.find("LK") != std::string_view::npos) lock();
  }

  void lock() {
    const LockRequest request =
        call_.argument(1).find("GETLK") != std::string_view::npos || !returned_ ? LockRequest::kTest
        : call_.mentions("F_WRLCK") || call_.mentions("LOCK_EX") ? LockRequest::kExclusive
        : call_.mentions("F_RDLCK") || call_.mentions("LOCK_SH") ? LockRequest::kShared
                                                                 : LockRequest::kUnlock;
    returned_ = 0;
    on_file({.kind = Kind::kLock,
             .offset = call_.labelled("l_start=").value_or(0),
             .length = call_.labelled("l_len=").value_or(0),
             .value = static_cast<uint64_t>(request)});
    clock_.note_blocked();
  }

  void transfer() {
    TracedFile* file = returned_ ? file_at(0) : nullptr;
    if (file == nullptr) return;
    const bool is_vector = call_.name.find('v') != std::string_view::npos;
    const auto given =
        call_.name.starts_with('p') ? leading_number(call_.argument(3)) : std::nullopt;
    clock_.emit({.kind = row_.kind,
                 .subject = file->handle,
                 .offset = given.value_or(file->offset),
                 .length = *returned_,
                 .value = is_vector ? *returned_ : number(2)});
    if (!given) file->offset += *returned_;
  }

  void copy() {
    if (!returned_) return;
    // The places of each side's descriptor, and of its offset.
    const bool sends = call_.name.starts_with("sendfile");
    TracedFile* source = file_at(sends ? 1 : 0);
    TracedFile* sink = file_at(sends ? 0 : 2);
    const auto offset_of = [&](TracedFile& file, std::string_view given) {
      return given.starts_with('[') ? leading_number(given.substr(1)).value_or(0)
                                    : std::exchange(file.offset, file.offset + *returned_);
    };
    FileCall call{.kind = source == nullptr ? Kind::kWrite
                          : sink == nullptr ? Kind::kRead
                                            : Kind::kCopy,
                  .length = *returned_,
                  .value = *returned_};
    if (source != nullptr) {
      call.subject = source->handle;
      call.offset = offset_of(*source, call_.argument(sends ? 2 : 1));
    }
    if (sink != nullptr) {
      (source == nullptr ? call.subject : call.object) = sink->handle;
      (source == nullptr ? call.offset : call.value) =
          offset_of(*sink, sends ? "" : call_.argument(3));
    }
    if (source != nullptr || sink != nullptr) clock_.emit(call);
  }

  void seek() {
    TracedFile* file = returned_ ? file_at(0) : nullptr;
    if (file == nullptr) return;
    file->offset = *returned_;
    if (call_.argument(2) == "SEEK_END" && call_.argument(1) == "0")
      on_file({.kind = Kind::kFstat, .length = *returned_});
  }

  void flush() { on_file({.kind = Kind::kFlush, .value = call_.name == "fdatasync" ? 1U : 0U}); }

  void sync() {
    if (call_.name == "sync" || file_at(0) != nullptr) clock_.emit({.kind = Kind::kSync});
  }

  void truncate() {
    if (call_.name.starts_with('f')) return on_file({.kind = Kind::kTruncate, .length = number(1)});
    if (!returned_) return on_path({}, first_path());
    std::shared_ptr<TracedFile> file = opened(first_path(), open_flag::kWrite);
    if (file->handle != 0)
      clock_.emit({.kind = Kind::kTruncate, .subject = file->handle, .length = number(1)});
    let_go(std::move(file), clock_);
  }

  void allocate() {
    if (call_.argument(1) != "0" && call_.argument(1) != "FALLOC_FL_KEEP_SIZE") return;
    on_file({.kind = Kind::kAllocate,
             .offset = number(2),
             .length = number(3),
             .value = call_.argument(1) == "0" ? 0U : 1U});
  }

  void list() { on_file({.kind = Kind::kList, .length = call_.labelled("/* ").value_or(0)}); }

  bool is_on_descriptor() const {
    return row_.kind == Kind::kFstat || row_.kind == Kind::kFsetattr ||
           (row_.path > 0 && quoted_text(call_.argument(row_.path)).empty() &&
            !call_.argument(0).starts_with("AT_"));
  }

  void stat() {
    const bool is_file = call_.mentions("=S_IFREG");
    const uint64_t size = is_file ? call_.labelled("_size=").value_or(0) : 0;
    if (is_on_descriptor()) return on_file({.kind = Kind::kFstat, .length = size});
    const FileType type = is_file                      ? FileType::kFile
                          : call_.mentions("=S_IFDIR") ? FileType::kDirectory
                                                       : FileType::kUnknown;
    on_path({.kind = Kind::kStat, .length = size, .value = static_cast<uint64_t>(type)},
            first_path());
  }

  void change() {
    if (is_on_descriptor()) return on_file({.kind = Kind::kFsetattr});
    on_path({.kind = call_.mentions("AT_REMOVEDIR") ? Kind::kRmdir : row_.kind}, first_path());
  }

  void symlink() { on_path({.kind = Kind::kSymlink}, whole_path(row_.path, row_.path > 1)); }

  void rename_or_link() {
    const std::string from = first_path();
    const std::string to = whole_path((2 * row_.path) + 1, row_.path > 0);
    if (!returned_) return on_path({}, call_.mentions("EEXIST") ? to : from);
    const auto source = inside(from);
    const auto sink = inside(to);
    if (call_.mentions("RENAME_EXCHANGE")) return on_path({.kind = Kind::kSetattr}, to);
    if (source && sink)
      return clock_.emit({.kind = row_.kind, .subject = *source, .object = *sink});
    if (source && row_.kind == Kind::kRename)
      clock_.emit({.kind = Kind::kUnlink, .subject = *source});
    let_go(opened(to, open_flag::kWrite | open_flag::kCreate), clock_);
  }

  void change_directory() {
    if (returned_)
      process_.directory =
          call_.name == "chdir" ? first_path() : path_of_descriptor(call_.argument(0));
  }

  void map() {
    if (returned_ && file_at(4) != nullptr) files_.unseen_.mapped_bytes += number(1);
  }

  void make_queue() { files_.unseen_.queues += returned_ ? 1 : 0; }

  TracedFiles& files_;
  const StraceCall& call_;
  TracedProcess& process_;
  ThreadClock& clock_;
  const Row& row_;
  std::optional<uint64_t> returned_;
};

const std::unordered_map<std::string_view, TracedFiles::Reading::Row>&
TracedFiles::Reading::rows() {
  using R = Reading;
  static const auto kRows = [] {
    std::unordered_map<std::string_view, Row> all;
    const auto add = [&](std::initializer_list<std::string_view> names, Row row) {
      for (const std::string_view name : names) all.emplace(name, row);
    };
    add({"open", "creat"}, {&R::open});
    add({"openat", "openat2"}, {&R::open, 1});
    add({"dup", "dup2", "dup3"}, {&R::duplicate});
    add({"close_range"}, {&R::close_range});
    add({"fcntl"}, {&R::control});
    add({"flock"}, {&R::lock});
    add({"read", "readv", "pread64", "preadv", "preadv2"}, {&R::transfer, 0, Kind::kRead});
    add({"write", "writev", "pwrite64", "pwritev", "pwritev2"}, {&R::transfer, 0, Kind::kWrite});
    add({"copy_file_range", "sendfile", "splice"}, {&R::copy});
    add({"lseek"}, {&R::seek});
    add({"fsync", "fdatasync"}, {&R::flush});
    add({"sync", "syncfs"}, {&R::sync});
    add({"truncate", "ftruncate"}, {&R::truncate});
    add({"fallocate"}, {&R::allocate});
    add({"getdents", "getdents64"}, {&R::list});
    add({"stat", "lstat", "access", "readlink"}, {&R::stat});
    add({"newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"}, {&R::stat, 1});
    add({"fstat"}, {&R::stat, 0, Kind::kFstat});
    add({"fchmod", "fchown"}, {&R::change, 0, Kind::kFsetattr});
    add({"chmod", "chown", "lchown", "utime", "utimes"}, {&R::change, 0, Kind::kSetattr});
    add({"fchmodat", "fchownat", "utimensat"}, {&R::change, 1, Kind::kSetattr});
    add({"mkdir"}, {&R::change, 0, Kind::kMkdir});
    add({"mkdirat"}, {&R::change, 1, Kind::kMkdir});
    add({"rmdir"}, {&R::change, 0, Kind::kRmdir});
    add({"unlink"}, {&R::change, 0, Kind::kUnlink});
    add({"unlinkat"}, {&R::change, 1, Kind::kUnlink});
    add({"symlink"}, {&R::symlink, 1});
    add({"symlinkat"}, {&R::symlink, 2});
    add({"rename"}, {&R::rename_or_link, 0, Kind::kRename});
    add({"renameat", "renameat2"}, {&R::rename_or_link, 1, Kind::kRename});
    add({"link"}, {&R::rename_or_link, 0, Kind::kLink});
    add({"linkat"}, {&R::rename_or_link, 1, Kind::kLink});
    add({"chdir", "fchdir"}, {&R::change_directory});
    add({"mmap"}, {&R::map});
    add({"io_uring_setup", "io_setup"}, {&R::make_queue});
    return all;
  }();
  return kRows;
}

std::vector<std::string> TracedFiles::system_calls() {
  std::vector<std::string> names = {"close"};
  for (const auto& [name, row] : Reading::rows()) names.emplace_back(name);
  return names;
}

std::shared_ptr<TracedFile> TracedFiles::detach(TracedProcess& process,
                                                std::string_view descriptor) {
  auto slot = process.descriptors.extract(leading_number(descriptor).value_or(UINT64_MAX));
  return slot ? std::move(slot.mapped().file) : nullptr;
}

void TracedFiles::let_go(std::shared_ptr<TracedFile> file, ThreadClock& clock) {
  if (file.use_count() == 1 && file->handle != 0)
    clock.emit({.kind = Kind::kClose, .subject = file->handle});
  file.reset();
}

void TracedFiles::close_all(TracedProcess& process, ThreadClock& clock, bool only_on_exec) {
  for (auto& [number, slot] : std::exchange(process.descriptors, {})) {
    if (only_on_exec && !slot.closes_on_exec) {
      process.descriptors[number] = std::move(slot);
    } else {
      let_go(std::move(slot.file), clock);
    }
  }
}

void TracedFiles::take(const StraceCall& call, TracedProcess& process, ThreadClock& clock) {
  const auto row = Reading::rows().find(call.name);
  if (row == Reading::rows().end()) return;
  Reading reading(*this, call, process, clock, row->second);
  (reading.*row->second.read)();
}

}  // namespace lockstep
