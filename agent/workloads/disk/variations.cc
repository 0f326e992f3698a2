// What a DiskTask does beside its plain reads and writes.
#include <algorithm>
#include <utility>

#include "agent/core/cpu_cache.h"
#include "agent/core/pacing.h"
#include "agent/engines/transfer.h"
#include "agent/workloads/disk/disk_task.h"
#include "common/file_job.h"

namespace lockstep {

void DiskTask::before(Operation& operation) {
  const pb::FileJob::Extras& extras = job_.extras();
  if (extras.purge_cpu_cache()) purge_from_cpu_cache({operation.buffer, operation.length});
  if (extras.purge_cpu_cache() || extras.busy_ns() > 0) {
    const Instant until = clock_.now() + Nanos(extras.busy_ns());
    for (now_ = clock_.now(); now_ < until; now_ = clock_.now()) worker_.show_life();
  }
  HeldFile& file = files_[operation.file];
  file.moved += operation.length;
  file.was_written |= operation.writes();
  if (job_.files().lock() == pb::FileJob::RECORD_LOCK) {
    file.engine->lock(operation.writes() ? LockMode::kExclusive : LockMode::kShared,
                      operation.offset, operation.length);
  }
  file.dirty |= operation.writes() || file.copy;
  if (stream_.is_flush_next() && meter_of(OperationKind::kFlush) == nullptr && !is_ramping())
    awaits_flush_ = &operation;
}

void DiskTask::after(Operation& operation) {
  if (left_to_trace_ > 0) {
    --left_to_trace_;
    outcome_.trace.add_offsets(operation.offset);
    outcome_.trace.add_latencies_ns((clock_.now() - operation.began).count());
  }
  const HeldFile& file = files_[operation.file];
  if (job_.files().lock() == pb::FileJob::RECORD_LOCK) {
    file.engine->lock(LockMode::kNone, operation.offset, operation.length);
  }
  if (operation.writes() && job_.durability().write_behind()) {
    if (const OpenFile* open = file.engine->open_file()) write_behind_.follow(operation, *open);
    file.engine->write_behind(operation);
  }
  if (operation.writes()) return;
  if (job_.data().any_generation()) {
    file.content.check_any_generation({operation.buffer, operation.length}, operation.offset,
                                      file.path);
  } else if (job_.data().verify()) {
    file.content.check({operation.buffer, operation.length}, operation.offset,
                       file.spec.generation(), file.path);
  }
  const uint64_t disturb_every = job_.extras().disturb_every();
  if (file.copy) {
    Operation write = operation;
    write.kind = OperationKind::kWrite;
    write.elsewhere = nullptr;
    transfer_one(*file.copy, write);
  } else if (disturb_every > 0 && issued_ % disturb_every == 0) {
    disturb_readahead(operation);
  }
}

void DiskTask::disturb_readahead(Operation operation) {
  const HeldFile& file = files_[operation.file];
  operation.length =
      job_.engine().direct() ? std::min<uint64_t>(job_.source().block(), Content::kPageBytes) : 1;
  for (const uint64_t offset : {0UL, Content::kPageBytes}) {
    operation.offset = file.offset + offset;
    if (offset + operation.length <= job_.files().size()) transfer_one(*file.mover, operation);
  }
}

// The queue is empty, so no operation's latency holds a flush that is not its own.
void DiskTask::flush_between(bool on_clock) {
  for (HeldFile& file : files_) {
    if (!std::exchange(file.dirty, false)) continue;
    if (job_.durability().data_only()) {
      file.written().flush_data();
    } else {
      file.written().flush();
    }
    const Instant began = std::exchange(now_, clock_.now());
    if (on_clock && meter_of(OperationKind::kFlush) != nullptr) {
      meter_of(OperationKind::kFlush)->record(now_, now_ - began, 0);
    } else {
      worker_.show_life();
    }
  }
  const Operation* write = std::exchange(awaits_flush_, nullptr);
  if (on_clock && write != nullptr) {
    meter_of(OperationKind::kWrite)->record(now_, now_ - write->began, write->length);
  }
}

void DiskTask::pause(bool on_clock) {
  if (stream_.take().kind == OperationKind::kFlush) return flush_between(on_clock && !is_ramping());
  if (on_clock) wait_until_due(worker_, clock_, now_ + Nanos(job_.extras().think_ns()));
  now_ = clock_.now();
}

bool DiskTask::open_next(bool idle) {
  if (files_[stream_.peek().file].engine) [[likely]] {
    return true;
  }
  if (files_.is_full() && !idle) return false;
  files_.use(stream_.peek().file);
  // Opening is on the clock, and no part of an operation's latency.
  now_ = clock_.now();
  return true;
}

// `visit` gets each operation of the pass, as it would be issued.
void DiskTask::read_through(OperationStream& stream, const std::function<void(Operation&)>& visit) {
  while (!stream.empty() || stream.refill()) {
    const Wanted wanted = stream.take();
    if (!wanted.moves_bytes()) continue;
    Operation operation{.buffer = operations_[0].buffer,
                        .offset = files_[wanted.file].offset + wanted.offset,
                        .length = wanted.length,
                        .kind = wanted.kind,
                        .file = wanted.file};
    visit(operation);
    worker_.show_life();
  }
}

void DiskTask::preload() {
  pb::FileJob whole;
  *whole.mutable_files() = job_.files();
  *whole.mutable_engine() = job_.engine();
  if (job_.source().has_walk()) {
    pb::Walk& walk = *whole.mutable_source()->mutable_walk();
    *walk.mutable_read_sizes() = *walk.mutable_write_sizes() = job_.source().walk().read_sizes();
    walk.set_read_share(1);
    walk.set_open_files(1);
  }
  whole.mutable_source()->set_block(job_.source().block());
  whole.mutable_source()->set_file_by_file(true);
  OperationStream stream(whole, 0, 0);
  stream.begin_pass();
  read_through(stream,
               [&](const Operation& read) { transfer_one(*files_.use(read.file).engine, read); });
}

// The next pass would write over any damage. This takes its time on the clock, so the rate errs
// low.
void DiskTask::check_finished_pass() {
  const pb::FileJob::Source& source = job_.source();
  if (source.access() != pb::FileJob::WRITE || !writes_everything(source) || source.has_walk() ||
      is_ramping())
    return;
  const Instant began = clock_.now();
  pb::FileJob in_order;
  *in_order.mutable_files() = job_.files();
  in_order.mutable_source()->set_access(pb::FileJob::READ);
  in_order.mutable_source()->set_block(source.block());
  OperationStream pass(in_order, seed_, worker_.index());
  pass.begin_pass();
  for (const HeldFile& file : files_) file.written().evict();
  read_through(pass, [&](Operation& read) {
    // If the clock has stopped, settle() checks the same pass.
    if (!worker_.running(clock_.now())) return;
    const HeldFile& file = files_[read.file];
    transfer_one(file.written(), read);
    file.content.check({read.buffer, read.length}, read.offset,
                       file.spec.generation() + outcome_.passes_written, file.path);
  });
  now_ = clock_.now();
  outcome_.reading_back += now_ - began;
}

// What the last pass wrote; in file order, where that gives the same blocks.
void DiskTask::read_back_writes() {
  pb::FileJob in_order = job_;
  in_order.mutable_source()->set_pattern(pb::FileJob::SEQUENTIAL);
  if (job_.source().pattern() == pb::FileJob::SAME_BLOCK) {
    in_order.mutable_files()->set_per_worker(1);
    in_order.mutable_files()->set_size(job_.source().block());
  }
  const bool order_matters = is_drawn(job_.source()) || is_limited(job_.source());
  stream_.replay_pass(order_matters ? nullptr : make_source(in_order, seed_));
  for (const HeldFile& file : files_) file.written().evict();
  read_through(stream_, [&](Operation& read) {
    const HeldFile& file = files_[read.file];
    if (std::exchange(read.kind, OperationKind::kRead) == OperationKind::kRead && !file.copy)
      return;
    transfer_one(file.written(), read);
    file.content.check({read.buffer, read.length}, read.offset,
                       file.spec.generation() + outcome_.passes_written,
                       file.copy ? file.path + "'s copy" : file.path);
  });
}

}  // namespace lockstep
