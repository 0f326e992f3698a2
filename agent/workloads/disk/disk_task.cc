#include "agent/workloads/disk/disk_task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "agent/core/pacing.h"
#include "agent/workloads/disk/rehearsal.h"
#include "common/engines.h"
#include "common/file_job.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Job = pb::FileJob;
using OperationKind::kFlush, OperationKind::kRead, OperationKind::kWrite;

// From this size, making a block's data takes long enough to be kept out of its latency.
constexpr size_t kSlowFillBytes = 64 * kKiB;

bool has_variations(const Job& job) {
  return job.data().verify() || job.source().access() == Job::COPY ||
         job.durability().flush_every() > 0 || job.files().lock() == Job::RECORD_LOCK ||
         job.durability().write_behind() || job.extras().ByteSizeLong() > 0 ||
         job.engine().has_refill_at() || job.files().most_open() > 0;
}

// Flushes included, where a meter counts them.
uint64_t expected_ops(const Job& job) {
  const Job::Source& source = job.source();
  const auto ops_in = [&](uint64_t bytes) {
    return static_cast<uint64_t>(std::ceil(static_cast<double>(bytes) / mean_block(source)));
  };
  uint64_t ops =
      is_limited(source) ? UINT64_MAX : ops_in(job.files().size()) * files_per_worker(job);
  if (source.most_bytes() > 0) ops = ops_in(source.most_bytes());
  if (const pb::Walk& walk = source.walk(); walk.passes() > 0) {
    const auto& sizes = job.files().sizes();
    ops =
        ops_in(walk.pass_bytes() > 0 ? walk.pass_bytes() : std::reduce(sizes.begin(), sizes.end()));
    ops = (walk.pass_ops() > 0 ? std::min(ops, walk.pass_ops()) : ops) * walk.passes();
  }
  if (source.most_ops() > 0) ops = std::min(ops, source.most_ops());
  const uint64_t every = job.durability().flush_lane() ? job.durability().flush_every() : 0;
  const uint64_t write_percent = source.access() == Job::MIXED ? 100 - source.read_percent() : 100;
  return ops + (every > 0 ? ops / every * write_percent / 100 : 0);
}

}  // namespace

DiskTask::DiskTask(Job job, std::span<const pb::DiskFile> files, const VolumeOf& volume_of,
                   Worker& worker, size_t workers, DiskOutcome& outcome)
    : job_(std::move(job)),
      worker_(worker),
      outcome_(outcome),
      seed_(job_.source().seed() ^ mix_bits(worker.index())),
      stream_(job_, seed_, worker.index()),
      has_variations_(has_variations(job_)),
      queues_(engine_abilities(job_.engine().name()).queues),
      renews_data_(job_.source().walk().endless() && !job_.data().one_generation()),
      block_(job_.source().block()),
      buffer_(slot_bytes(job_) * job_.engine().depth()),
      operations_(job_.engine().depth()),
      done_(job_.engine().depth()),
      files_(job_, files, volume_of, buffer_.bytes()),
      left_to_trace_(job_.extras().trace_operations()) {
  add_meters();
  if (job_.has_each_worker())
    account_.emplace(job_.each_worker(), workers, meter_of(kRead) != meter_of(kWrite));
  for (uint32_t slot = 0; slot < operations_.size(); ++slot) {
    operations_[slot] = {.buffer = &buffer_.bytes()[slot * slot_bytes(job_)], .slot = slot};
    idle_.push_back(&operations_[slot]);
  }
  outcome.trace.mutable_offsets()->Reserve(static_cast<int>(left_to_trace_));
  outcome.trace.mutable_latencies_ns()->Reserve(static_cast<int>(left_to_trace_));
  files_.open(job_.files().fresh());
  files_.use(0).mover->describe(outcome.method);
  outcome.method["clock"] = clock_.source();
  if (job_.files().evict()) evict();
  if (job_.files().invalidate() != Job::Files::NEVER) files_.invalidate();
  if (job_.files().preload()) preload();
  if (files_.takes_turns()) {
    files_.close();
  } else if (Rehearsal::suits(job_, worker, workers)) {
    rehearsal_ = std::make_unique<Rehearsal>(job_, files_[0], buffer_.bytes());
    if (job_.source().access() == Job::WRITE && !queues_ && !has_variations_) {
      const uint32_t pass = job_.data().one_generation() ? 0 : 1;
      ready_data_.emplace(files_[0], job_.files().size(), files_[0].spec.generation() + pass);
    }
  }
}

DiskTask::~DiskTask() = default;

Nanos DiskTask::time_to_warm() const { return rehearsal_ ? rehearsal_->length() : 0ns; }

void DiskTask::warm_cpu() {
  if (ready_data_) ready_data_->make();
  rehearsal_->run();
  begin_pass();
  has_next();
  resumes_pass_ = true;
}

void DiskTask::add_meters() {
  const bool mixed = job_.source().access() == Job::MIXED;
  meter_of(kRead) = &worker_.add_meter(mixed ? lane_of(kRead) : "");
  meter_of(kWrite) = mixed ? &worker_.add_meter(lane_of(kWrite)) : meter_of(kRead);
  if (job_.durability().flush_lane() && job_.source().access() != Job::READ) {
    meter_of(kFlush) = &worker_.add_meter(lane_of(kFlush));
  }
  if (worker_.duration() == 0ns) worker_.expect_ops(expected_ops(job_));
}

// What is in flight at the end stays so, or the storage would rest just as the clock starts.
void DiskTask::ramp(Instant until) {
  ramp_end_ = until;
  do {
    begin_pass();
    transfer<true>();
  } while (!resumes_pass_ && wants_another_pass());
  ramp_end_ = Instant::max();
  issued_ = 0;
  // Work that the ramp has finished is done again, so that there is something to measure.
  stream_.restart(!resumes_pass_);
}

void DiskTask::run() {
  const bool locks = job_.files().lock() == Job::FILE_LOCK;
  if (locks) files_.lock(changes_files(job_) ? LockMode::kExclusive : LockMode::kShared);
  if (account_) account_->begin(worker_.started_at());
  now_ = clock_.now();
  do {
    if (!std::exchange(resumes_pass_, false)) begin_pass();
    if (has_variations_ || stream_.paced()) {
      transfer<true>();
    } else if (queues_) {
      transfer_queued();
    } else {
      transfer_singly();
    }
  } while (wants_another_pass());
  worker_.begin_flush();
  if (job_.durability().flush()) flush();
  if (locks) files_.lock(LockMode::kNone);
  if (job_.durability().close_on_clock() || files_.takes_turns()) files_.close();
  // N operations at a rate take N intervals, or more would seem achieved than was offered.
  if (stream_.paced()) worker_.sleep_until(due_at());
  if (account_) account_->end();
}

void DiskTask::begin_pass() {
  stream_.begin_pass();
  if (changes_files(job_) && !job_.data().one_generation()) ++outcome_.passes_written;
}

bool DiskTask::wants_another_pass() {
  const uint64_t passes = job_.source().walk().passes();
  const bool goes_on = passes > 0 ? stream_.passes_begun() < passes
                                  : is_limited(job_.source()) || worker_.duration() > 0ns;
  if (!goes_on || stream_.limit_reached() || !worker_.running(now_)) return false;
  // Without these, every pass but the first would measure memory.
  if (!job_.engine().direct()) {
    const bool only_at_end = job_.source().has_walk() && passes == 0 && !job_.files().evict();
    if (job_.durability().flush() && !only_at_end) flush();
    if (job_.files().evict() && job_.source().access() != Job::WRITE) evict();
    if (job_.files().invalidate() == Job::Files::EACH_PASS) files_.invalidate();
  }
  if (job_.data().verify() && !job_.data().one_generation()) check_finished_pass();
  if (files_.takes_turns()) files_.close();
  if (job_.files().empty_each_pass()) files_.open(true);
  return worker_.running(clock_.now());
}

void DiskTask::settle() {
  if (account_)
    outcome_.account = account_->report({meter_of(kRead), meter_of(kWrite), meter_of(kFlush)});
  const Job::Access access = job_.source().access();
  const bool moves_data = engine_abilities(job_.engine().name()).moves_data;
  if (moves_data && access != Job::WRITE) outcome_.read_bytes = meter_of(kRead)->bytes();
  if (moves_data && access != Job::READ) outcome_.written_bytes = meter_of(kWrite)->bytes();
  const bool read_back = job_.data().verify() && access != Job::READ;
  if (!job_.files().complete() && !read_back) return;
  const Instant began = clock_.now();
  left_to_trace_ = 0;
  if (job_.durability().close_on_clock()) files_.open(false);
  transfer<false>();
  if (access != Job::READ) flush();
  outcome_.settle = clock_.now() - began;
  if (read_back) read_back_writes();
}

void DiskTask::flush() {
  for (size_t place = 0; place < files_.size(); ++place) {
    HeldFile& file = files_.use(place);
    file.written().flush();
    file.dirty = file.was_written = false;
    if (files_.size() > 1) worker_.show_life();
  }
}

void DiskTask::evict() {
  for (size_t place = 0; place < files_.size(); ++place) {
    files_.use(place).engine->evict();
    worker_.show_life();
  }
}

inline bool DiskTask::has_next() {
  if (!stream_.empty()) [[likely]]
    return true;
  const bool more = stream_.refill();
  if (renews_data_) ++outcome_.passes_written;
  // Choosing a batch is no part of its first operation.
  now_ = clock_.now();
  return more;
}

inline void DiskTask::load_data(Operation& write, const HeldFile& file) {
  write.generation = file.spec.generation() + outcome_.passes_written;
  if (ready_data_) [[unlikely]] {
    if (ready_data_->lend_to(write)) return;
    write.buffer = buffer_.bytes().data();
  }
  file.content.fill({write.buffer, std::min(write.length, block_)}, write.offset, write.generation);
  if (write.length >= kSlowFillBytes) now_ = clock_.now();
}

inline Engine& DiskTask::load_next(Operation& operation) {
  const Wanted wanted = stream_.take();
  const HeldFile& file = files_[wanted.file];
  operation.offset = file.offset + wanted.offset;
  operation.length = wanted.length;
  operation.kind = wanted.kind;
  operation.file = wanted.file;
  operation.elsewhere = file.elsewhere;
  if (wanted.writes()) load_data(operation, file);
  return *file.mover;
}

inline void DiskTask::record(const Operation& operation, Nanos latency) {
  meter_of(operation.kind)->record(now_, latency, operation.length);
  if (account_) account_->note(operation, now_, latency);
}

bool DiskTask::has_room() {
  if (!job_.engine().has_refill_at()) return !idle_.empty();
  const size_t in_flight = operations_.size() - idle_.size();
  draining_ = idle_.empty() || (draining_ && in_flight > job_.engine().refill_at());
  return !draining_;
}

// A worker that the stonewall overtakes at its very start still does one operation.
void DiskTask::transfer_singly() {
  Operation& operation = operations_[0];
  while (has_next()) {
    Engine& engine = load_next(operation);
    // A volume with its own client gives an engine that queues, whichever one the job names.
    if (!engine.submit(operation)) [[unlikely]] {
      while (engine.reap(done_, Instant::max()) == 0) {
      }
    }
    const Instant began = std::exchange(now_, clock_.now());
    record(operation, now_ - began);
    if (!worker_.running(now_)) return;
  }
}

void DiskTask::transfer_queued() {
  for (bool running = true;; running = worker_.running(now_)) {
    while (running && !idle_.empty() && has_next()) {
      Operation& operation = *idle_.back();
      queue_ = &load_next(operation);
      operation.began = now_;
      if (queue_->submit(operation)) [[unlikely]] {
        now_ = clock_.now();
        count(operation);
        running = worker_.running(now_);
      } else {
        idle_.pop_back();
      }
    }
    if (idle_.size() == operations_.size()) return;
    reap<true>(Instant::max());
  }
}

template <bool kOnClock>
void DiskTask::transfer() {
  const bool paced = kOnClock && stream_.paced();
  now_ = clock_.now();
  while (true) {
    // A worker that is stopped still flushes what is due.
    const bool goes_on =
        !kOnClock || worker_.running(now_) || issued_ == 0 || stream_.is_flush_next();
    const bool more = goes_on && has_next();
    const bool idle = idle_.size() == operations_.size();
    const bool pauses = more && !stream_.peek().moves_bytes();
    const bool may_issue = more && has_room() && !pauses && open_next(idle);
    if (is_ramping() && more && !pauses &&
        std::max(now_, paced && idle ? due_at() : now_) >= ramp_end_) {
      resumes_pass_ = true;
      return;
    }
    if (may_issue && (!paced || await_due(idle))) {
      issue<kOnClock>();
    } else if (!idle) {
      reap<kOnClock>(paced && may_issue ? due_at() : Instant::max());
    } else if (pauses) {
      pause(kOnClock);
    } else if (!more || may_issue) {
      return;
    }
  }
}

template <bool kOnClock>
void DiskTask::issue() {
  Operation& operation = *idle_.back();
  const Instant due = worker_.started_at() + stream_.peek().due;
  queue_ = &load_next(operation);
  ++issued_;
  if (has_variations_) before(operation);
  const bool from_due = kOnClock && stream_.paced() && !job_.timing().latency_from_issue();
  operation.began = from_due ? due : now_;
  if (!queue_->submit(operation)) {
    idle_.pop_back();
    return;
  }
  if (has_variations_) after(operation);
  now_ = clock_.now();
  if (kOnClock) {
    count(operation);
  } else {
    worker_.show_life();
  }
}

template <bool kOnClock>
void DiskTask::reap(Instant until) {
  const auto done = std::span(done_).first(queue_->reap(done_, until));
  now_ = clock_.now();
  if (kOnClock && account_) account_->note_depth(operations_.size() - idle_.size(), done.size());
  for (Operation* operation : done) {
    if (has_variations_) after(*operation);
    idle_.push_back(operation);
    if (kOnClock) count(*operation);
  }
  if (!kOnClock) worker_.show_life();
  // What was done after these operations is no part of the next ones.
  if (has_variations_) now_ = clock_.now();
}

inline void DiskTask::count(const Operation& operation) {
  if (&operation == awaits_flush_) [[unlikely]]
    return;
  if (is_ramping()) [[unlikely]] {
    worker_.show_life();
  } else {
    record(operation, now_ - operation.began);
  }
}

bool DiskTask::await_due(bool idle) {
  const Instant due = due_at();
  if (now_ >= due) return true;
  if (!idle) return false;
  const bool running = wait_until_due(worker_, clock_, due);
  now_ = clock_.now();
  return running;
}

}  // namespace lockstep
