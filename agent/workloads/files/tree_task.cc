#include "agent/workloads/files/tree_task.h"

#include "agent/core/pacing.h"
#include "agent/targets/target_table.h"
#include "common/operation_kind.h"

namespace lockstep {

TreeTask::TreeTask(TreeWork& shared, Worker& own)
    : work(shared),
      job(shared.job),
      worker(own),
      outcome(shared.outcomes[own.index()]),
      tree(shared.volume->open_tree(job.scratch(), job.direct())),
      hand(job, *tree),
      random(job.seed() + mix_bits(own.index())),
      schedule_(job.pace(), own.index(), job.seed()),
      errors_(job.has_existing() ? &own.add_meter(lane_of(OperationKind::kError)) : nullptr) {
  file.path.reserve(512);
}

std::pair<uint64_t, uint64_t> TreeTask::part_of(uint64_t count) const {
  return {count * worker.index() / job.workers(), count * (worker.index() + 1) / job.workers()};
}

bool TreeTask::finish_file(Meter& meter, Instant began) {
  uint64_t bytes = hand.done() ? 0 : hand.move_block();
  while (!hand.done()) {
    now = clock.now();
    meter.count(0, bytes);
    meter.mark(now);
    if (!worker.running(now)) {
      hand.close();
      return false;
    }
    bytes = hand.move_block();
  }
  hand.close();
  now = clock.now();
  meter.record(now, now - began, bytes);
  return true;
}

void TreeTask::finish_file_off_clock() {
  for (worker.show_life(); !hand.done(); worker.show_life()) hand.move_block();
  hand.close();
}

void TreeTask::count_error(Instant began) {
  now = clock.now();
  errors_->record(now, now - began, 0);
}

void TreeTask::evict(uint64_t number) {
  work.files->locate(number, file);
  // The timed work will meet whatever is wrong with it.
  if (tree->open(file.path, Tree::Use::kRead) == 0) {
    tree->evict_file();
    tree->close();
  }
  worker.show_life();
}

void TreeTask::end_run(uint64_t done, bool changes) {
  worker.begin_flush();
  if (changes && job.flush()) tree->flush_all();
  // N operations at a rate take N intervals, or more would seem achieved than was offered.
  Instant due;
  await_turn(done, due);
}

}  // namespace lockstep
