#include "agent/runner/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "agent/core/run_context.h"
#include "common/random.h"
#include "common/text.h"
#include "proto/objects.pb.h"

namespace lockstep {
namespace {

// The directory may be shared with other users, so only a private file of our own is believed.
Descriptor open_private_journal(const std::string& path, int flags, int lock) {
  Descriptor file(::open(path.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat facts{};
  const bool ours = file && ::fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) &&
                    facts.st_uid == ::geteuid() && (facts.st_mode & 077) == 0;
  return ours && ::flock(file.get(), lock | LOCK_NB) == 0 ? std::move(file) : Descriptor();
}

// An entry that a crash cut short ends the list.
std::vector<pb::Duty> read_journal_duties(int file) {
  google::protobuf::io::FileInputStream stream(file);
  std::vector<pb::Duty> duties;
  for (pb::Duty duty;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&duty, &stream, nullptr);
       duty.Clear()) {
    update_duties(duties, duty);
  }
  return duties;
}

}  // namespace

void Journal::record(const pb::Duty& duty) {
  const std::scoped_lock lock(mutex_);
  if (path_.empty()) return;
  if (!file_) file_ = open_private_journal(path_, O_RDWR | O_APPEND | O_CREAT, LOCK_SH);
  if (!file_) return;
  google::protobuf::util::SerializeDelimitedToFileDescriptor(duty, file_.get());
  // What is only in memory would not outlast the power cut that it is for. An upload begins on the
  // clock, so it must not wait for this disk, and removing its directory ends it anyway.
  if (duty.has_undo() && !duty.undo().Is<pb::AbortUpload>()) ::fdatasync(file_.get());
}

void Journal::remove() {
  const std::scoped_lock lock(mutex_);
  if (!path_.empty()) ::unlink(std::exchange(path_, {}).c_str());
}

JournalShelf::JournalShelf(std::string directory, const Permissions& permissions)
    : directory_(std::move(directory)) {
  const uint64_t digest = hash_text(join(permissions.allowed(), "\n"), ::geteuid());
  prefix_ = fmt::format("lockstep.journal-{:016x}-", digest);
}

std::string JournalShelf::new_path() const {
  return directory_.empty() ? "" : fmt::format("{}/{}{}", directory_, prefix_, random_hex(12));
}

std::vector<AbandonedJournal> JournalShelf::abandoned() const {
  std::vector<AbandonedJournal> journals;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, unreadable)) {
    if (!entry.path().filename().string().starts_with(prefix_)) continue;
    if (const Descriptor file = open_private_journal(entry.path(), O_RDWR, LOCK_EX)) {
      journals.push_back({.path = entry.path(), .duties = read_journal_duties(file.get())});
    }
  }
  return journals;
}

}  // namespace lockstep
