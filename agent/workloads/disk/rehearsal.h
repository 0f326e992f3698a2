#pragma once

#include <memory>
#include <span>
#include <vector>

#include "agent/workloads/disk/disk_task.h"

namespace lockstep {

// Warms the CPU for one short pass through the page cache, as an earlier pass would have.
class Rehearsal {
 public:
  static bool suits(const pb::FileJob& job, const Worker& worker, size_t workers);

  // The file and the buffer must outlive it.
  Rehearsal(const pb::FileJob& job, const HeldFile& file, std::span<std::byte> buffer);

  // At the most, with the making of a ReadyData.
  Nanos length() const { return length_; }
  void run();

 private:
  const HeldFile& file_;
  std::span<std::byte> buffer_;
  Nanos length_;
  // How much of the file to read: none, unless all of it is in the page cache already.
  uint64_t cached_bytes_ = 0;
  std::vector<std::byte> scrap_;
  // The same loop, on the null engine and into meters that nobody reads.
  Worker stand_in_;
  DiskOutcome outcome_;
  DiskTask task_;
};

}  // namespace lockstep
