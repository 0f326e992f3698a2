#include "agent/targets/mounted/file_mark.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <span>
#include <string>
#include <utility>

#include "common/error.h"

namespace lockstep {
namespace {

constexpr const char* kMarkName = "user.lockstep.made";
constexpr const char* kBorrowedMarkName = "user.lockstep.borrowed";
using StampBytes = std::array<std::byte, Content::kStampBytes>;

// The end of a page may fall so early in the bytes that only the part after it shows a stamp.
bool is_stamped(std::span<const std::byte> bytes, uint64_t offset) {
  const size_t in_page = Content::kPageBytes - (offset % Content::kPageBytes);
  return Content::stamp_of(bytes, offset) ||
         (in_page < bytes.size() && Content::stamp_of(bytes.subspan(in_page), offset + in_page));
}

std::string mark_of(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) < 0) return "";
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

std::optional<Content::Stamp> read_stamp(int fd, uint64_t size) {
  StampBytes head{};
  StampBytes tail{};
  if (size < head.size()) return std::nullopt;
  // Readahead would warm a file that is about to be read cold.
  ::posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
  const uint64_t tail_offset = size - tail.size();
  const bool read =
      ::pread(fd, head.data(), head.size(), 0) == std::ssize(head) &&
      ::pread(fd, tail.data(), tail.size(), static_cast<off_t>(tail_offset)) == std::ssize(tail);
  ::posix_fadvise(fd, 0, 0, POSIX_FADV_NORMAL);
  if (!read || !is_stamped(tail, tail_offset)) return std::nullopt;
  return Content::stamp_of(head, 0);
}

void write_stamps(int fd, uint64_t size) {
  StampBytes bytes{};
  if (size < bytes.size()) return;
  for (const uint64_t offset : {uint64_t{0}, size - bytes.size()}) {
    const auto at = static_cast<off_t>(offset);
    if (::pread(fd, bytes.data(), bytes.size(), at) > 0 && is_stamped(bytes, offset)) continue;
    Content(0, 0).fill(bytes, offset, 0);
    // A later run then refuses the file, which is safe.
    if (::pwrite(fd, bytes.data(), bytes.size(), at) < 0) return;
  }
}

bool has_mark(int fd) {
  std::array<char, 64> mark{};
  const ssize_t length = ::fgetxattr(fd, kMarkName, mark.data(), mark.size());
  return length > 0 && std::string_view(mark.data(), length) == mark_of(fd);
}

bool write_mark(int fd) {
  const std::string mark = mark_of(fd);
  return ::fsetxattr(fd, kMarkName, mark.data(), mark.size(), 0) == 0;
}

bool is_marked_borrowed(int fd) { return ::fgetxattr(fd, kBorrowedMarkName, nullptr, 0) >= 0; }

void mark_borrowed(int fd, bool borrowed) {
  if (borrowed) {
    ::fsetxattr(fd, kBorrowedMarkName, "1", 1, 0);
  } else {
    ::fremovexattr(fd, kBorrowedMarkName);
    ::fremovexattr(fd, kMarkName);
  }
}

bool holds_some_of(int fd, uint64_t size, const Content& content) {
  constexpr uint64_t kSamples = 256;
  const uint64_t pages = (size + Content::kPageBytes - 1) / Content::kPageBytes;
  ::posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
  std::array<std::byte, Content::kPageBytes> page{};
  for (uint64_t number = 0; number < pages; number += (pages + kSamples - 1) / kSamples) {
    const uint64_t offset = number * page.size();
    const ssize_t got = ::pread(fd, page.data(), page.size(), static_cast<off_t>(offset));
    // The test itself reports an error of the storage.
    if (got <= 0) return true;
    if (std::cmp_less(got, Content::kStampBytes) && number > 0) continue;
    try {
      content.check_any_generation(std::span(page).first(got), offset, "");
      return true;
    } catch (const Error&) {
      continue;
    }
  }
  return false;
}

}  // namespace lockstep
