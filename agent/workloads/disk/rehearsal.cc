#include "agent/workloads/disk/rehearsal.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/engines/file_engine.h"
#include "common/file_job.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Past this, the cold start is lost in the pass, and the file in the CPU's caches.
constexpr uint64_t kLargestBriefFile = 8 * kMiB;
constexpr uint64_t kWarmedBytesPerNs = 5;

pb::FileJob stand_in_job(const pb::FileJob& job) {
  pb::FileJob small;
  small.mutable_source()->set_access(job.source().access());
  small.mutable_source()->set_pattern(job.source().pattern());
  small.mutable_source()->set_stride(job.source().stride());
  small.mutable_source()->set_block(4 * kKiB);
  small.mutable_files()->set_size(16 * kKiB);
  small.mutable_engine()->set_name("null");
  small.mutable_engine()->set_depth(1);
  return small;
}

bool is_wholly_cached(int fd, uint64_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) return false;
  std::vector<unsigned char> pages(((bytes - 1) / ::getpagesize()) + 1);
  const bool known = ::mincore(start, bytes, pages.data()) == 0;
  ::munmap(start, bytes);
  return known && std::ranges::all_of(pages, [](unsigned char page) { return (page & 1) != 0; });
}

}  // namespace

bool Rehearsal::suits(const pb::FileJob& job, const Worker& worker, size_t workers) {
  const pb::FileJob::Files& files = job.files();
  const bool one_pass = worker.duration() == 0ns && !job.source().has_walk() &&
                        !is_limited(job.source()) && job.pace().ops_per_s() == 0;
  const bool cached = !job.engine().direct() && !files.evict() && !files.drop_caches() &&
                      engine_abilities(job.engine().name()).moves_data;
  return one_pass && cached && files.size() <= kLargestBriefFile && files_per_worker(job) == 1 &&
         job.source().access() != pb::FileJob::COPY &&
         workers <= std::thread::hardware_concurrency();
}

Rehearsal::Rehearsal(const pb::FileJob& job, const HeldFile& file, std::span<std::byte> buffer)
    : file_(file),
      buffer_(buffer.first(std::min<uint64_t>(buffer.size(), kMiB))),
      length_(400us + Nanos(job.files().size() / kWarmedBytesPerNs)),
      stand_in_(0, 64, 0ns),
      task_(
          stand_in_job(job), {&file.spec, 1},
          [&](const pb::DiskFile&) -> Volume& { return file.volume; }, stand_in_, 1, outcome_) {
  const OpenFile* open = file.engine->open_file();
  // Of another user's file, the kernel calls every page cached.
  if (open == nullptr || file.spec.name().empty() || file.offset > 0) return;
  const uint64_t size = job.files().size();
  if (!is_wholly_cached(open->descriptor.get(), size)) return;
  cached_bytes_ = size;
  scrap_.resize(std::min(size, 64 * kKiB));
}

void Rehearsal::run() {
  for (uint64_t at = 0; at < cached_bytes_; at += scrap_.size()) {
    const size_t length = std::min<uint64_t>(scrap_.size(), cached_bytes_ - at);
    const int fd = file_.engine->open_file()->descriptor.get();
    if (::pread(fd, scrap_.data(), length, static_cast<off_t>(at)) <= 0) break;
  }
  std::ranges::fill(buffer_, std::byte{});
  task_.run();
}

}  // namespace lockstep
