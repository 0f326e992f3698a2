#include "agent/workloads/meta/meta_task.h"

#include "agent/core/pacing.h"
#include "common/error.h"
#include "common/meta_operations.h"
#include "common/random.h"

namespace lockstep {
namespace {

using pb::MetaJob;

char kind_of_name(const MetaJob& job) {
  if (acts_on_directories(job.operation())) return 'd';
  return job.renamed() ? 'r' : 'f';
}

}  // namespace

MetaTask::MetaTask(const MetaJob& job, Volume& volume, Worker& worker, uint64_t& entries)
    : job_(job),
      share_(job.workers(static_cast<int>(worker.index()))),
      worker_(worker),
      meter_(worker.add_meter()),
      entries_(entries),
      tree_(volume.open_tree(job.scratch(), false)),
      schedule_(job.pace(), worker.index(), job.seed()),
      name_(kind_of_name(job), share_.id()),
      new_name_('r', share_.id()),
      content_(mix_bits(job.seed() + share_.id()), 0),
      buffer_(job.content_bytes()) {
  tree_->make_directory(share_.directory());
  tree_->enter(share_.directory());
  entries_ = share_.entries();
  if (worker.duration() == 0ns && job.operation() != MetaJob::LIST) worker.expect_ops(entries_);
  if (job.populate()) {
    apply_off_clock(acts_on_directories(job.operation()) ? MetaJob::MKDIR : MetaJob::CREATE, 0);
  }
  // Or the flush on the clock would pay for what was dirty before the test.
  if (job.flush() && !only_looks(job.operation())) tree_->flush_all();
}

void MetaTask::run() {
  if (job_.operation() == MetaJob::LIST) {
    run_listing();
  } else {
    run_entries();
  }
  worker_.begin_flush();
  if (job_.flush() && !only_looks(job_.operation())) tree_->flush_all();
  // N operations at a rate take N intervals, or more would seem achieved than was offered.
  Instant due;
  await_due(due);
}

void MetaTask::run_entries() {
  const MetaJob::Operation operation = job_.operation();
  const bool wraps = only_looks(job_.operation()) && worker_.duration() > 0ns;
  const bool moves_content = operation == MetaJob::CREATE || operation == MetaJob::OPEN;
  const uint64_t bytes = moves_content ? buffer_.size() : 0;
  Instant now = clock_.now();
  uint64_t index = 0;
  // A worker that the stonewall overtakes at its very start still does one operation.
  do {
    Instant began = now;
    if (!await_due(began)) return;
    apply(operation, index);
    now = clock_.now();
    meter_.record(now, now - began, bytes);
    if (++index == entries_ && wraps) index = 0;
  } while (index < entries_ && worker_.running(now));
}

// An operation is one entry, and a latency is the wait for one batch of them.
void MetaTask::run_listing() {
  Instant began = clock_.now();
  uint64_t listed = 0;
  bool running = await_due(began);
  const std::function<bool(size_t)> on_batch = [&](size_t count) {
    const Instant now = clock_.now();
    listed += count;
    meter_.sample((now - std::exchange(began, now)).count());
    meter_.count(count, 0);
    meter_.mark(now);
    return running = worker_.running(now) && await_due(began);
  };
  while (running) {
    tree_->count_names(on_batch);
    if (running && std::exchange(listed, 0) < entries_) {
      throw failure(
          fmt::format("the listing of {} misses files that were just made; check the file system "
                      "and what else uses it",
                      tree_->name_of(".")));
    }
    running = running && worker_.duration() > 0ns;
  }
}

void MetaTask::settle() {
  if (makes_entries(job_.operation()) && worker_.duration() > 0ns) {
    entries_ = meter_.ops();
  } else if (!only_looks(job_.operation())) {
    apply_off_clock(job_.operation(), meter_.ops());
  }
}

void MetaTask::apply_off_clock(MetaJob::Operation operation, uint64_t from) {
  for (uint64_t index = from; index < entries_; ++index) {
    apply(operation, index);
    worker_.show_life();
  }
}

void MetaTask::apply(MetaJob::Operation operation, uint64_t index) {
  const std::string& name = name_.at(index);
  switch (operation) {
    case MetaJob::MKDIR:
      tree_->make_directory(name);
      return;
    case MetaJob::CREATE:
      // Each file starts on a page of its own, so no two share a block.
      content_.fill(buffer_,
                    index * (buffer_.size() / Content::kPageBytes + 1) * Content::kPageBytes, 0);
      tree_->must_open(name, Tree::Use::kCreate);
      tree_->write_whole(name, buffer_);
      return tree_->close();
    case MetaJob::STAT:
      return tree_->stat(name);
    case MetaJob::OPEN:
      tree_->must_open(name, Tree::Use::kRead);
      if (tree_->read_whole(buffer_)) return tree_->close();
      throw failure(tree_->name_of(name) +
                    " is shorter than it was written; check the file system and what else uses it");
    case MetaJob::RENAME:
      return tree_->rename(name, new_name_.at(index));
    case MetaJob::UNLINK:
      return tree_->unlink(name);
    default:
      return tree_->remove_directory(name);
  }
}

}  // namespace lockstep
