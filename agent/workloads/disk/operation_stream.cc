#include "agent/workloads/disk/operation_stream.h"
#include <algorithm>
#include "common/file_job.h"

namespace lockstep {

OperationStream::OperationStream(const pb::FileJob& job, uint64_t seed, size_t worker)
    : job_(job),
      worker_(worker),
      source_(make_source(job, seed)),
      schedule_(job.pace(), worker, job.source().seed()),
      limited_(is_limited(job.source())),
      has_pauses_(job.durability().flush_every() > 0 || job.extras().think_ns() > 0),
      whole_{.bytes = job.source().most_bytes() > 0 ? job.source().most_bytes() : UINT64_MAX,
             .ops = job.source().most_ops() > 0 ? job.source().most_ops() : UINT64_MAX} {}

void OperationStream::begin_pass() {
  left_before_pass_ = left_;
  source_->begin_pass(passes_++);
  next_ = end_;
}

void OperationStream::replay_pass(std::unique_ptr<OperationSource> source) {
  if (source) source_ = std::move(source);
  left_ = left_before_pass_;
  --passes_;
  begin_pass();
}

void OperationStream::restart(bool anew) {
  if (anew) {
    left_ = whole_;
    passes_ = 0;
    next_ = end_;
  }
  schedule_ = Schedule(job_.pace(), worker_, job_.source().seed() + 1);
  set_due_times();
}

bool OperationStream::refill() {
  size_t count = source_->next(std::span(batch_).first(kBatch));
  for (size_t i = 0; limited_ && i < count; ++i) {
    if (left_.bytes == 0 || left_.ops == 0) {
      count = i;
      break;
    }
    left_.bytes -= std::min<uint64_t>(left_.bytes, batch_.at(i).length);
    --left_.ops;
  }
  next_ = batch_.data();
  end_ = next_ + (has_pauses_ ? add_flushes_and_waits(count) : count);
  if (paced()) set_due_times();
  return count > 0;
}

size_t OperationStream::add_flushes_and_waits(size_t count) {
  const uint64_t flush_every = job_.durability().flush_every();
  const uint64_t think_every = std::max<uint64_t>(job_.extras().think_every(), 1);
  const bool copies = job_.source().access() == pb::FileJob::COPY;
  std::copy_n(batch_.begin(), count, batch_.end() - kBatch);
  size_t filled = 0;
  for (const Wanted wanted : std::span(batch_).last(kBatch).first(count)) {
    batch_.at(filled++) = wanted;
    if (flush_every > 0 && (wanted.writes() || copies) && ++writes_ % flush_every == 0)
      batch_.at(filled++) = {.kind = OperationKind::kFlush};
    if (job_.extras().think_ns() > 0 && ++operations_ % think_every == 0)
      batch_.at(filled++) = {.kind = OperationKind::kWait};
  }
  return filled;
}

void OperationStream::set_due_times() {
  for (Wanted& wanted : std::span(next_, end_)) {
    if (!wanted.moves_bytes()) continue;
    wanted.due = schedule_.due();
    if (paced()) schedule_.advance();
  }
}

Nanos OperationStream::next_due() const {
  const Wanted* next = std::ranges::find_if(next_, end_, &Wanted::moves_bytes);
  return next == end_ ? schedule_.due() : next->due;
}

}  // namespace lockstep
