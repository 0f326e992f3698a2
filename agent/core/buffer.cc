#include "agent/core/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "common/error.h"
#include "common/units.h"

namespace lockstep {

Buffer::Buffer(size_t size) {
  constexpr size_t kHugePage = 2 * kMiB;
  // From half a huge page up, since direct I/O pins one page far faster than 256.
  const size_t alignment = size >= kHugePage / 2 ? kHugePage : ::getpagesize();
  const size_t rounded = (size + alignment - 1) / alignment * alignment;
  size_t mapped = rounded + alignment;
  void* start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw os_error("allocate", format_bytes(static_cast<double>(size)));
  mapping_ = {static_cast<std::byte*>(start), mapped};
  bytes_ = {static_cast<std::byte*>(std::align(alignment, rounded, start, mapped)), size};
  if (alignment == kHugePage) ::madvise(bytes_.data(), rounded, MADV_HUGEPAGE);
  std::memset(bytes_.data(), 0, size);
}

Buffer::~Buffer() { ::munmap(mapping_.data(), mapping_.size()); }

}  // namespace lockstep
