#include "agent/workloads/disk/itinerary.h"

#include <algorithm>

#include "common/file_job.h"

namespace lockstep {

Itinerary::Itinerary(const pb::FileJob& job, uint64_t seed)
    : source_(make_source(job, seed)),
      limited_(is_limited(job.source())),
      left_{.bytes = job.source().most_bytes() > 0 ? job.source().most_bytes() : UINT64_MAX,
            .ops = job.source().most_ops() > 0 ? job.source().most_ops() : UINT64_MAX},
      left_before_pass_(left_) {}

void Itinerary::begin_pass() {
  left_before_pass_ = left_;
  source_->begin_pass(passes_++);
  next_ = end_;
}

void Itinerary::replay_pass(std::unique_ptr<OperationSource> source) {
  if (source) source_ = std::move(source);
  left_ = left_before_pass_;
  --passes_;
  begin_pass();
}

bool Itinerary::refill() {
  size_t count = source_->next(batch_);
  for (size_t i = 0; limited_ && i < count; ++i) {
    if (left_.bytes == 0 || left_.ops == 0) {
      count = i;
      break;
    }
    left_.bytes -= std::min<uint64_t>(left_.bytes, batch_.at(i).length);
    --left_.ops;
  }
  next_ = batch_.data();
  end_ = next_ + count;
  return count > 0;
}

}  // namespace lockstep
