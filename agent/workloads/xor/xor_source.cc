#include "agent/workloads/xor/xor_source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <optional>

#include "agent/workloads/xor/xor_words.h"
#include "common/error.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Nothing, if the file cannot be mapped. For a file that this user neither owns nor may write,
// the kernel calls every page cached.
std::optional<double> sample_cached_share(int fd, uint64_t size) {
  constexpr uint64_t kSamples = 128;
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) return std::nullopt;
  const auto page = static_cast<uint64_t>(::getpagesize());
  double cached = 0;
  for (uint64_t i = 1; i <= kSamples; ++i) {
    unsigned char state = 0;
    ::mincore(static_cast<std::byte*>(start) + (mix_bits(i) % size / page * page), 1, &state);
    cached += state & 1;
  }
  ::munmap(start, size);
  return cached / kSamples;
}

}  // namespace

// Without O_NONBLOCK, opening a FIFO would wait for ever.
XorSource::XorSource(std::string path, const Permissions& permissions)
    : path_(std::move(path)), file_(permissions.open(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY)) {
  measure_size();
  choose_method();
}

void XorSource::measure_size() {
  struct stat status{};
  checked(::fstat(file_.get(), &status), "examine", path_);
  if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)) {
    throw bad_input(fmt::format("{} is {}; name a regular file or a block device", path_,
                                S_ISDIR(status.st_mode) ? "a directory" : "a pipe or a stream"));
  }
  checked(::fcntl(file_.get(), F_SETFL, 0), "open", path_);
  size_ = S_ISREG(status.st_mode) ? status.st_size
                                  : checked(::lseek(file_.get(), 0, SEEK_END), "examine", path_);
  // Files in /proc state a size of 0, whatever they hold.
  char extra = 0;
  if (size_ == 0 && checked(::read(file_.get(), &extra, 1), "read", path_) > 0) {
    throw bad_input(fmt::format("{} does not state its size; copy it to a regular file", path_));
  }
}

void XorSource::choose_method() {
  if (size_ == 0) return;
  const std::optional<double> cached = sample_cached_share(file_.get(), size_);
  cached_share_ = cached.value_or(0);
  if (size_ <= kMiB) return;
  if (cached_share_ >= 0.5) {
    method_ = Method::kMapped;
  } else if (::fcntl(file_.get(), F_SETFL, O_DIRECT) == 0) {
    method_ = Method::kDirect;
  }
}

uint32_t XorSource::fold(uint64_t offset, size_t length, std::span<std::byte> buffer) const {
  if (method_ == Method::kMapped) return fold_mapped(offset, length);
  // Direct reads must be of whole sectors, even at the end of the file.
  for (size_t got = 0; got < length;) {
    const ssize_t result =
        ::pread(file_.get(), &buffer[got], buffer.size() - got, static_cast<off_t>(offset + got));
    if (checked(result, "read", path_) == 0) {
      throw failure(fmt::format(
          "{} ends before its stated size of {} bytes; XOR a copy that holds still", path_, size_));
    }
    got += result;
  }
  return xor_words(buffer.first(length));
}

// Mapping a range at a time keeps page tables small, and lets each worker tear down its own.
uint32_t XorSource::fold_mapped(uint64_t offset, size_t length) const {
  void* start =
      ::mmap(nullptr, length, PROT_READ, MAP_SHARED, file_.get(), static_cast<off_t>(offset));
  if (start == MAP_FAILED) throw os_error("map", path_);
  // Any part that is not cached is then fetched in large requests.
  ::madvise(start, length, MADV_HUGEPAGE);
  const uint32_t result = xor_words({static_cast<const std::byte*>(start), length});
  ::munmap(start, length);
  return result;
}

}  // namespace lockstep
