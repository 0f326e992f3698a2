#include "agent/workloads/disk/write_behind.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "agent/engines/file_engine.h"
#include "common/error.h"
#include "common/file_job.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Each step costs an NFS server a COMMIT, so there they are as few as keep two on their way.
uint64_t step_for(const OpenFile& file) {
  struct statfs facts{};
  checked(::fstatfs(file.descriptor.get(), &facts), "examine", file.path);
  return facts.f_type == NFS_SUPER_MAGIC ? kWriteBehindBytes / 2 : 2 * kMiB;
}

void sync_range(const OpenFile& file, uint64_t from, uint64_t to, unsigned flags) {
  // A failed write that this reports is not reported again by the flush.
  checked(::sync_file_range(file.descriptor.get(), static_cast<off_t>(from),
                            static_cast<off_t>(to - from), flags),
          "write", file.path);
}

}  // namespace

void WriteBehind::follow(const Operation& write, const OpenFile& file) {
  if (write.offset == file.offset) waited_to_ = sent_to_ = write.offset;
  if (step_ == 0) step_ = step_for(file);
  // Whole steps only, so that no page is sent and then written to again.
  const uint64_t end = (write.offset + write.length) / step_ * step_;
  if (end <= sent_to_) return;
  sync_range(file, sent_to_, end, SYNC_FILE_RANGE_WRITE);
  sent_to_ = end;
  if (end - waited_to_ <= kWriteBehindBytes) return;
  sync_range(file, waited_to_, end - kWriteBehindBytes,
             SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
  waited_to_ = end - kWriteBehindBytes;
}

}  // namespace lockstep
