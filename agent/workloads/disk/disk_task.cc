#include "agent/workloads/disk/disk_task.h"

#include "agent/core/cpu_cache.h"
#include "agent/core/pacing.h"
#include "agent/engines/null.h"
#include "agent/engines/transfer.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Job = pb::DiskJob;

// From this size, making a block's data takes long enough to be kept out of its latency.
constexpr size_t kSlowFillBytes = 64 * kKiB;

uint64_t slot_bytes(const Job& job) {
  return (job.block() + Content::kPageBytes - 1) / Content::kPageBytes * Content::kPageBytes;
}

bool writes_file(const Job& job) {
  return job.access() == Job::WRITE || job.access() == Job::MIXED;
}

}  // namespace

uint64_t DiskTask::buffer_bytes(const Job& job) { return slot_bytes(job) * job.depth(); }

DiskTask::DiskTask(const Job& job, Volume& volume, Worker& worker, DiskOutcome& outcome)
    : job_(job),
      file_(job.files(static_cast<int>(worker.index()))),
      path_(path_of(file_)),
      volume_(volume),
      worker_(worker),
      outcome_(outcome),
      content_(file_.id(), job.compressible_percent(),
               {job.duplicate_percent(), job.duplicate_everywhere_percent(),
                job.duplicate_in_file_percent()}),
      order_(job.pattern(), (job.size() + job.block() - 1) / job.block(), job.stride(),
             job.seed() ^ mix_bits(worker.index())),
      has_variations_(job.verify() || job.access() == Job::COPY || job.flush_every() > 0 ||
                      job.lock() == Job::RECORD_LOCK || job.purge_cpu_cache() ||
                      job.think_ns() > 0 || job.disturb_every() > 0 || job.trace_operations() > 0),
      buffer_(buffer_bytes(job)),
      operations_(job.depth()),
      done_(job.depth()),
      generation_(file_.generation()) {
  const bool mixed = job.access() == Job::MIXED;
  meters_[0] = &worker.add_meter(mixed ? "read" : "");
  meters_[1] = mixed ? &worker.add_meter("write") : meters_[0];
  if (worker.duration() == 0ns) worker.expect_ops(order_.blocks());
  for (uint32_t slot = 0; slot < job.depth(); ++slot) {
    operations_[slot] = {.buffer = &buffer_.bytes()[slot * slot_bytes(job)], .slot = slot};
    idle_.push_back(&operations_[slot]);
  }
  left_to_trace_ = job.trace_operations();
  outcome.trace.mutable_offsets()->Reserve(static_cast<int>(left_to_trace_));
  outcome.trace.mutable_latencies_ns()->Reserve(static_cast<int>(left_to_trace_));
  open_files(job.fresh());
  engine_->describe(outcome.method);
  outcome.method["clock"] = clock_.source();
  if (job.evict()) engine_->evict();
  if (job.preload()) read_whole_file();
}

void DiskTask::open_files(bool fresh) {
  if (job_.engine() == "null") {
    engine_ = make_null_engine();
    return;
  }
  engine_ =
      volume_.open({job_, file_, writes_file(job_), fresh && writes_file(job_), buffer_.bytes()});
  if (job_.access() != Job::COPY) return;
  pb::DiskFile copy = file_;
  copy.set_name(file_.copy_to());
  copy_ = volume_.open({job_, copy, true, fresh, buffer_.bytes()});
}

void DiskTask::run() {
  if (job_.lock() == Job::FILE_LOCK) {
    engine_->lock(writes_file(job_) ? LockMode::kExclusive : LockMode::kShared, 0, 0);
  }
  while (true) {
    begin_pass();
    transfer<true>();
    if (worker_.duration() == 0ns || !worker_.running(now_)) break;
    // Without these, every pass but the first would measure memory.
    if (job_.flush() && !job_.direct()) flush();
    if (job_.evict() && !job_.direct() && job_.access() != Job::WRITE) engine_->evict();
    if (!worker_.running(clock_.now())) break;
  }
  worker_.begin_flush();
  if (job_.flush()) flush();
  if (job_.lock() == Job::FILE_LOCK) engine_->lock(LockMode::kNone, 0, 0);
  if (job_.close_on_clock()) {
    if (copy_) copy_->close();
    engine_->close();
  }
  // N operations at a rate take N intervals, or more would seem achieved than was offered.
  if (job_.ops_per_s() > 0) worker_.sleep_until(due_at());
}

void DiskTask::settle() {
  outcome_.generation = generation_;
  const bool read_back = job_.verify() && job_.access() != Job::READ;
  if (!job_.complete() && !read_back) return;
  const Instant began = clock_.now();
  left_to_trace_ = 0;
  if (job_.close_on_clock()) open_files(false);
  transfer<false>();
  if (job_.access() != Job::READ) flush();
  outcome_.settle = clock_.now() - began;
  if (read_back) read_back_writes();
}

void DiskTask::begin_pass() {
  order_.rewind();
  if (writes_file(job_)) ++generation_;
}

void DiskTask::flush() { (copy_ ? copy_ : engine_)->flush(); }

template <bool kOnClock>
void DiskTask::transfer() {
  const bool paced = kOnClock && job_.ops_per_s() > 0;
  now_ = clock_.now();
  while (true) {
    // A worker that the stonewall overtakes at its very start still does one operation.
    const bool more = !order_.done() && (!kOnClock || worker_.running(now_) || issued_ == 0);
    const bool idle = idle_.size() == operations_.size();
    if (more && !idle_.empty() && (!paced || await_due(idle))) {
      Operation& operation = *idle_.back();
      load_next(operation);
      if (has_variations_) before(operation);
      operation.began = paced ? due_at() : now_;
      ++issued_;
      if (engine_->submit(operation)) {
        complete<kOnClock>(operation);
      } else {
        idle_.pop_back();
      }
    } else if (!idle) {
      const bool awaits_due = paced && more && !idle_.empty();
      reap<kOnClock>(awaits_due ? due_at() : Instant::max());
    } else if (!more) {
      return;
    }
  }
}

template <bool kOnClock>
void DiskTask::reap(Instant until) {
  const size_t count = engine_->reap(done_, until);
  now_ = clock_.now();
  for (Operation* operation : std::span(done_).first(count)) {
    if (has_variations_) after(*operation);
    idle_.push_back(operation);
    if (!kOnClock) continue;
    Meter& meter = *meters_[operation->write ? 1 : 0];
    meter.sample((now_ - operation->began).count());
    meter.count(1, operation->length);
  }
  if (!kOnClock) worker_.show_life();
  if (kOnClock && count > 0) std::ranges::for_each(meters_, [&](Meter* m) { m->mark(now_); });
}

template <bool kOnClock>
void DiskTask::complete(Operation& operation) {
  if (has_variations_) after(operation);
  if (!kOnClock) {
    worker_.show_life();
    return;
  }
  now_ = clock_.now();
  meters_[operation.write ? 1 : 0]->record(now_, now_ - operation.began, operation.length);
}

void DiskTask::load_next(Operation& operation) {
  const uint64_t block = order_.next();
  const uint64_t start = block * job_.block();
  operation.offset = file_.offset() + start;
  operation.length = std::min(job_.block(), job_.size() - start);
  operation.write = writes_block(block);
  if (!operation.write) return;
  content_.fill({operation.buffer, operation.length}, operation.offset, generation_);
  if (operation.length >= kSlowFillBytes) now_ = clock_.now();
}

// In a mixed test a block is read in every pass or written in every pass, so its content is known.
bool DiskTask::writes_block(uint64_t block) const {
  if (job_.access() != Job::MIXED) return job_.access() == Job::WRITE;
  // Multiples of the golden ratio spread evenly, so even a small file gets the share asked for.
  const uint64_t fraction = (job_.seed() + block) * 0x9e3779b97f4a7c15;
  return ((fraction >> 32) * 100) >> 32 >= job_.read_percent();
}

Instant DiskTask::due_at() const {
  return worker_.started_at() + from_seconds(static_cast<double>(issued_) / job_.ops_per_s());
}

bool DiskTask::await_due(bool idle) {
  const Instant due = due_at();
  if (now_ >= due) return true;
  if (!idle) return false;
  const bool running = wait_until_due(worker_, clock_, due);
  now_ = clock_.now();
  return running;
}

void DiskTask::before(Operation& operation) {
  if (job_.purge_cpu_cache()) purge_from_cpu_cache({operation.buffer, operation.length});
  if (job_.purge_cpu_cache() || job_.think_ns() > 0) {
    const Instant thought = clock_.now() + Nanos(job_.think_ns());
    for (now_ = clock_.now(); now_ < thought; now_ = clock_.now()) worker_.show_life();
  }
  if (job_.lock() == Job::RECORD_LOCK) {
    engine_->lock(operation.write ? LockMode::kExclusive : LockMode::kShared, operation.offset,
                  operation.length);
  }
}

void DiskTask::after(Operation& operation) {
  if (left_to_trace_ > 0) {
    --left_to_trace_;
    outcome_.trace.add_offsets(operation.offset);
    outcome_.trace.add_latencies_ns((clock_.now() - operation.began).count());
  }
  if (job_.lock() == Job::RECORD_LOCK) {
    engine_->lock(LockMode::kNone, operation.offset, operation.length);
  }
  if (job_.verify() && !operation.write) {
    content_.check({operation.buffer, operation.length}, operation.offset, file_.generation(),
                   path_);
  }
  if (copy_) {
    Operation write = operation;
    write.write = true;
    transfer_one(*copy_, write);
  }
  const bool wrote = operation.write || copy_;
  if (wrote && job_.flush_every() > 0 && ++writes_ % job_.flush_every() == 0) flush();
  if (!wrote && job_.disturb_every() > 0 && issued_ % job_.disturb_every() == 0) {
    disturb_readahead(operation);
  }
}

void DiskTask::disturb_readahead(Operation operation) {
  operation.length = job_.direct() ? std::min<uint64_t>(job_.block(), Content::kPageBytes) : 1;
  for (const uint64_t offset : {0UL, Content::kPageBytes}) {
    operation.offset = file_.offset() + offset;
    if (offset + operation.length <= job_.size()) transfer_one(*engine_, operation);
  }
}

template <typename Wanted, typename Visit>
void DiskTask::read_blocks(Engine& engine, Wanted wanted, Visit visit) {
  Operation read = operations_[0];
  read.write = false;
  for (uint64_t block = 0; block < order_.blocks(); ++block) {
    if (!wanted(block)) continue;
    read.offset = file_.offset() + (block * job_.block());
    read.length = std::min(job_.block(), job_.size() - (block * job_.block()));
    transfer_one(engine, read);
    visit(read);
    worker_.show_life();
  }
}

void DiskTask::read_whole_file() {
  read_blocks(*engine_, [](uint64_t) { return true; }, [](const Operation&) {});
}

void DiskTask::read_back_writes() {
  Engine& written = copy_ ? *copy_ : *engine_;
  written.evict();
  const std::string path = copy_ ? path_ + "'s copy" : path_;
  read_blocks(
      written,
      [&](uint64_t block) {
        return job_.pattern() == Job::SAME_BLOCK ? block == 0 : copy_ || writes_block(block);
      },
      [&](const Operation& read) {
        content_.check({read.buffer, read.length}, read.offset, generation_, path);
      });
}

}  // namespace lockstep
