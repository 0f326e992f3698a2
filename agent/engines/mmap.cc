#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "agent/engines/file_engine.h"
#include "common/error.h"
#include "common/file_job.h"

namespace lockstep {
namespace {

// Copies to and from a shared mapping of the worker's part of the file.
class MmapEngine final : public FileEngine {
 public:
  explicit MmapEngine(OpenFile opened)
      : FileEngine(std::move(opened)),
        page_(::sysconf(_SC_PAGESIZE)),
        first_(file().offset - (file().offset % page_)) {
    const uint64_t end = file().offset + file_extent(file().job);
    ensure_length(end);
    void* start = ::mmap(nullptr, end - first_, PROT_READ | (file().writable ? PROT_WRITE : 0),
                         MAP_SHARED, fd(), static_cast<off_t>(first_));
    if (start == MAP_FAILED) throw os_error("map", file().path);
    mapping_ = {static_cast<std::byte*>(start), end - first_};
  }
  MmapEngine(const MmapEngine&) = delete;
  MmapEngine& operator=(const MmapEngine&) = delete;
  ~MmapEngine() override { unmap(); }

  bool submit(Operation& operation) override {
    const size_t at = operation.offset - first_;
    if (!operation.writes()) {
      std::memcpy(operation.buffer, &mapping_[at], operation.length);
      return true;
    }
    std::memcpy(&mapping_[at], operation.buffer, operation.length);
    if (const auto mode = file().job.durability().msync(); mode != pb::FileJob::NO_MSYNC) {
      synchronise(mapping_.subspan(at - (at % page_), operation.length + (at % page_)),
                  mode == pb::FileJob::SYNC_MSYNC ? MS_SYNC : MS_ASYNC);
    }
    return true;
  }

  void flush() override { synchronise(mapping_, MS_SYNC); }
  void flush_data() override { flush(); }

  void evict() override {
    // Eviction skips pages that are mapped.
    checked(::madvise(mapping_.data(), mapping_.size(), MADV_DONTNEED), "evict", file().path);
    FileEngine::evict();
  }

  void close() override {
    unmap();
    FileEngine::close();
  }

 private:
  // Touching a page past the end of the file, or one for which there is no space, is fatal.
  void ensure_length(uint64_t end) {
    std::byte zero{};
    const Operation last_byte{
        .buffer = &zero, .offset = end - 1, .length = 1, .kind = write_if(file().writable)};
    const auto length =
        static_cast<uint64_t>(checked(::lseek(fd(), 0, SEEK_END), "examine", file().path));
    if (file().writable && ::fallocate(fd(), 0, static_cast<off_t>(file().offset),
                                       static_cast<off_t>(file_extent(file().job))) == 0) {
      return;
    }
    if (file().writable && errno != EOPNOTSUPP) throw os_error("allocate", file().path);
    if (length < end) transfer_positioned(last_byte);
  }

  void synchronise(std::span<std::byte> pages, int flags) {
    checked(::msync(pages.data(), pages.size(), flags), "flush", file().path);
  }

  void unmap() {
    if (!mapping_.empty()) ::munmap(mapping_.data(), mapping_.size());
    mapping_ = {};
  }

  size_t page_;
  uint64_t first_;
  std::span<std::byte> mapping_;
};

}  // namespace

std::unique_ptr<Engine> make_mmap_engine(OpenFile file) {
  return std::make_unique<MmapEngine>(std::move(file));
}

}  // namespace lockstep
