#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "agent/core/loop_clock.h"
#include "agent/core/pacing.h"
#include "agent/core/run_context.h"
#include "agent/core/schedule.h"
#include "agent/core/workload.h"
#include "agent/targets/volume/volume.h"
#include "agent/workloads/files/feed.h"
#include "agent/workloads/files/file_hand.h"
#include "agent/workloads/files/file_order.h"
#include "agent/workloads/files/stock_files.h"

namespace lockstep {

// What the workers of a phase share.
struct TreeWork {
  pb::TreeJob job;
  std::unique_ptr<Volume> volume;
  std::shared_ptr<const FileList> files;
  // The same, unless they are a user's.
  std::shared_ptr<const StockFiles> stock;
  std::once_flag order_made;
  std::optional<FileOrder> order;
  std::optional<Feed> feed;

  // Each worker writes only its own.
  struct Outcome {
    uint64_t files = 0;
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
    pb::TreeSkips skips;
    Instant started_at;
    Instant ended_at;
  };
  std::vector<Outcome> outcomes;
};

// What every task on a tree does alike.
class TreeTask : public Task {
 protected:
  TreeTask(TreeWork& shared, Worker& own);

  // This worker's even part of that many things.
  std::pair<uint64_t, uint64_t> part_of(uint64_t count) const;
  // Under a rate: waits until the operation after `done` others is due, which is when it `began`.
  // False if the worker was stopped first.
  bool await_turn(uint64_t done, Instant& began) {
    return lockstep::await_turn(schedule_, worker, clock, done, began);
  }
  // Moves the rest of the file in hand, closes it and counts it, and sets `now`. False if the
  // worker was stopped within it, and then only its bytes count.
  bool finish_file(Meter& meter, Instant began);
  void finish_file_off_clock();
  // Counts an operation on a user's file that failed, and sets `now`.
  void count_error(Instant began);
  void evict(uint64_t number);
  // The flush, if this task `changes` anything, and the last operation's share of a rate.
  void end_run(uint64_t done, bool changes);

  TreeWork& work;
  const pb::TreeJob& job;
  Worker& worker;
  TreeWork::Outcome& outcome;
  const std::unique_ptr<Tree> tree;
  FileHand hand;
  TreeFile file;
  LoopClock clock;
  Instant now;
  Random random;

 private:
  Schedule schedule_;
  Meter* errors_;
};

std::unique_ptr<Task> make_write_task(TreeWork& work, Worker& worker);
// For READ and TRAIN.
std::unique_ptr<Task> make_read_task(TreeWork& work, Worker& worker);
// For STAT, FIND and DELETE.
std::unique_ptr<Task> make_visit_task(TreeWork& work, Worker& worker);
std::unique_ptr<Task> make_mix_task(TreeWork& work, Worker& worker);

}  // namespace lockstep
