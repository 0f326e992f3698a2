#pragma once

#include "agent/core/buffer.h"
#include "agent/workloads/disk/worker_files.h"

namespace lockstep {

// One generation of a small file, made before the start. Making it on the clock would be up to half
// of a pass that goes no further than the page cache.
class ReadyData {
 public:
  // The file must outlive it.
  ReadyData(const HeldFile& file, uint64_t bytes, uint32_t generation)
      : file_(file), generation_(generation), data_(bytes) {
    make();
  }

  // Doing so again brings the data into the CPU's caches.
  void make() { file_.content.fill(data_.bytes(), file_.offset, generation_); }

  // Points the write at its data. False if that is not here.
  bool lend_to(Operation& write) const {
    const uint64_t at = write.offset - file_.offset;
    if (write.generation != generation_ || at + write.length > data_.bytes().size()) return false;
    write.buffer = &data_.bytes()[at];
    return true;
  }

 private:
  const HeldFile& file_;
  uint32_t generation_;
  Buffer data_;
};

}  // namespace lockstep
