#include "agent/targets/mounted/placed_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/empty.pb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "agent/targets/mounted/file_mark.h"
#include "agent/targets/mounted/named_file.h"
#include "common/error.h"
#include "proto/placed_file.pb.h"

namespace lockstep {
namespace {

using Found = pb::FoundFiles::File;

pb::NamedFile named_file_at(const pb::FilePlace& place) {
  const std::filesystem::path path = place.path();
  pb::NamedFile named;
  named.set_directory(path.parent_path());
  named.set_name(path.filename());
  named.set_origin(place.origin());
  return named;
}

pb::ClaimedFiles::File claim_place(const pb::FilePlace& place, bool write, RunContext& context) {
  pb::ClaimFiles query;
  query.set_write(write);
  query.set_keep(true);
  return claim_file(query, named_file_at(place), context);
}

// Empty where it is missing.
Descriptor locate(const std::string& path, RunContext& context) {
  try {
    return context.permissions().open(path, O_PATH);
  } catch (const Error& error) {
    if (error.error_number() != ENOENT) throw;
    return {};
  }
}

Found find_file(const pb::FilePlace& place, RunContext& context,
                const pb::FileJob::Data& expected = {}) {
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
  if (S_ISREG(status.st_mode) && place.path() != place.target()) {
    const pb::ClaimedFiles::File claim = claim_place(place, false, context);
    if (claim.ours()) found.set_kind(Found::OURS);
    if (claim.can_be_borrowed()) found.set_kind(Found::EMPTY);
  }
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
  const pb::NamedFile named = named_file_at(place);
  pb::DiskFile file;
  file.set_target(named.directory());
  file.set_name(named.name());
  const Descriptor directory = context.permissions().open(named.directory(), O_PATH | O_DIRECTORY);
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

std::string duty_subject(const pb::LeaveFiles& leave) {
  return fmt::format("{} (of {} files)", leave.files(0).path(), leave.files_size());
}

pb::FoundFiles make_files(const pb::MakeFiles& query, RunContext& context) {
  if (!query.leave().files().empty()) context.owe(duty_subject(query.leave()), query.leave());
  pb::FoundFiles made;
  pb::RemoveFiles undo;
  try {
    for (const pb::FilePlace& place : query.files()) {
      context.permissions().open(place.target(), O_PATH);
      make_directory(named_file_at(place).directory(), context);
      Found& found = *made.add_files();
      found.set_kind(Found::OURS);
      found.set_size(claim_place(place, true, context).size());
      if (found.size() == 0 && place.origin() != pb::UNKNOWN_ORIGIN)
        *undo.add_files() = named_file_at(place);
      if (query.room() != pb::MakeFiles::NO_ROOM && found.size() < place.length()) {
        found.set_size(make_room(place, query.room(), context));
      }
      context.show_life();
    }
  } catch (const Error&) {
    // A quota shows in no preflight, and half a set would leave it used up.
    remove_files(undo, context);
    throw;
  }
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
        pb::RemoveFiles removal;
        *removal.add_files() = named_file_at(place);
        remove_files(removal, context);
      } else if (found.kind() == Found::OURS) {
        mark_for_later(place, found.size(), query.keep_data(), context);
      }
    } catch (const Error& error) {
      // Another host has just removed it.
      if (error.error_number() != ENOENT && error.error_number() != ESTALE) throw;
    }
    context.show_life();
  }
  if (!query.files().empty()) context.discharge(duty_subject(query));
  return {};
}

}  // namespace

Handlers placed_file_handlers() {
  return {query_handler(find_files), query_handler(make_files), query_handler(leave_files)};
}

}  // namespace lockstep
