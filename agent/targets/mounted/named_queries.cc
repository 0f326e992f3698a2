#include "agent/targets/mounted/named_queries.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/empty.pb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "agent/targets/mounted/file_mark.h"
#include "agent/targets/mounted/named_file.h"
#include "common/error.h"
#include "proto/named_file.pb.h"

namespace lockstep {
namespace {

using Found = pb::FoundFiles::File;

// Empty where it is missing.
Descriptor locate(const std::string& path, RunContext& context) {
  try {
    return context.permissions().open(path, O_PATH);
  } catch (const Error& error) {
    if (error.error_number() != ENOENT) throw;
    return {};
  }
}

Found find_file(pb::FilePlace place, RunContext& context, const pb::FileJob::Data& expected = {}) {
  context.permissions().open(place.target(), O_PATH);
  Found found;
  const Descriptor there = locate(place.path(), context);
  if (!there) return found;
  struct stat status{};
  checked(::fstat(there.get(), &status), "examine", place.path());
  if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)) {
    throw bad_input(fmt::format("{} is not a file or a block device; name one", place.path()));
  }
  found.set_kind(S_ISBLK(status.st_mode) ? Found::DEVICE : Found::FOREIGN);
  if (S_ISREG(status.st_mode) && place.path() != place.target())
    found = claim_file(place, false, context);
  const Descriptor file = context.permissions().open(place.path(), O_RDONLY | O_NONBLOCK);
  found.set_size(checked(::lseek(file.get(), 0, SEEK_END), "examine", place.path()));
  found.set_has_other_data(expected.verify() && found.size() > 0 &&
                           !holds_some_of(file.get(), found.size(), {place.data_id(), expected}));
  return found;
}

pb::FoundFiles find_files(const pb::FindFiles& query, RunContext& context) {
  pb::FoundFiles found;
  for (const pb::FilePlace& place : query.files()) {
    *found.add_files() = find_file(place, context, query.expected());
    context.show_life();
  }
  return found;
}

void make_directory(const std::filesystem::path& path, RunContext& context) {
  if (locate(path, context)) return;
  make_directory(path.parent_path(), context);
  const Descriptor parent = context.permissions().open(path.parent_path(), O_PATH | O_DIRECTORY);
  if (::mkdirat(parent.get(), path.filename().c_str(), 0777) < 0 && errno != EEXIST) {
    throw os_error("create", path.string()).as_bad_input();
  }
}

Descriptor open_placed(const pb::FilePlace& place, int flags, RunContext& context) {
  const std::filesystem::path path = place.path();
  pb::DiskFile file;
  file.set_target(path.parent_path());
  file.set_name(path.filename());
  const Descriptor directory = context.permissions().open(file.target(), O_PATH | O_DIRECTORY);
  return open_named_file(directory.get(), file, flags, false, context);
}

// Returns the file's length.
uint64_t make_room(const pb::FilePlace& place, pb::MakeFiles::Room room, RunContext& context) {
  const Descriptor file = open_placed(place, O_RDWR, context);
  const auto length = static_cast<off_t>(place.length());
  const int result =
      room == pb::MakeFiles::TRUNCATE
          ? ::ftruncate(file.get(), length)
          : ::fallocate(file.get(), room == pb::MakeFiles::KEEP_SIZE ? FALLOC_FL_KEEP_SIZE : 0, 0,
                        length);
  if (result < 0 && errno != EOPNOTSUPP && errno != ENOSYS)
    throw os_error("allocate", place.path());
  const uint64_t size = checked(::lseek(file.get(), 0, SEEK_END), "examine", place.path());
  // Other hosts must know it as Lockstep's, and so must the next run if this one is killed.
  write_stamps(file.get(), size);
  return size;
}

pb::FoundFiles make_files(const pb::MakeFiles& query, RunContext& context) {
  pb::LeaveFiles leave = query.leave();
  context.owe(leave.name(), leave);
  pb::FoundFiles made;
  std::map<std::string, pb::FilePlace> claimed;
  std::vector<pb::FilePlace> undo;
  try {
    for (const pb::FilePlace& asked : query.files()) {
      context.permissions().open(asked.target(), O_PATH);
      make_directory(std::filesystem::path(asked.path()).parent_path(), context);
      pb::FilePlace& place = claimed[asked.path()] = asked;
      Found& found = *made.add_files() = claim_file(place, true, context);
      if (found.size() == 0 && asked.origin() != pb::UNKNOWN_ORIGIN) undo.push_back(place);
      if (query.room() != pb::MakeFiles::NO_ROOM && found.size() < place.length()) {
        found.set_size(make_room(place, query.room(), context));
      }
      context.show_life();
    }
  } catch (const Error&) {
    // A quota shows in no preflight, and half a set would leave it used up.
    for (const pb::FilePlace& place : undo) remove_named_file(place, context);
    throw;
  }
  // A half-written file may not show whose it is to a runner that takes over.
  for (pb::FilePlace& place : *leave.mutable_files()) {
    if (claimed.contains(place.path())) place = claimed.at(place.path());
  }
  context.owe(leave.name(), leave);
  return made;
}

void mark_for_later(const pb::FilePlace& place, uint64_t size, bool keep_data,
                    RunContext& context) {
  const Descriptor file = open_placed(place, O_RDONLY, context);
  if (has_mark(file.get()) || read_stamp(file.get(), size)) return;
  if (write_mark(file.get()) || keep_data || size == 0) return;
  write_stamps(open_placed(place, O_RDWR, context).get(), size);
}

google::protobuf::Empty leave_files(const pb::LeaveFiles& query, RunContext& context) {
  for (const pb::FilePlace& place : query.files()) {
    try {
      const Found found = find_file(place, context);
      if (found.kind() == Found::OURS && query.remove()) {
        remove_named_file(place, context);
      } else if (found.kind() == Found::OURS) {
        mark_for_later(place, found.size(), query.keep_data(), context);
      }
    } catch (const Error& error) {
      // Another host has just removed it.
      if (error.error_number() != ENOENT && error.error_number() != ESTALE) throw;
    }
    context.show_life();
  }
  context.discharge(query.name());
  return {};
}

}  // namespace

Handlers named_file_handlers() {
  return {query_handler(find_files), query_handler(make_files), query_handler(leave_files)};
}

}  // namespace lockstep
