#pragma once

#include <memory>
#include <vector>

#include "agent/core/loop_clock.h"
#include "agent/core/pacing.h"
#include "agent/core/schedule.h"
#include "agent/core/workload.h"
#include "agent/data/content.h"
#include "agent/targets/volume/volume.h"
#include "common/entry_name.h"
#include "proto/meta.pb.h"

namespace lockstep {

// One worker's pass over its entries, with one kind of operation.
class MetaTask final : public Task {
 public:
  // `entries` receives the worker's number for MetaDetail.
  MetaTask(const pb::MetaJob& job, Volume& volume, Worker& worker, uint64_t& entries);

  void run() override;
  void settle() override;

 private:
  void run_entries();
  void run_listing();
  bool await_due(Instant& began) {
    return await_turn(schedule_, worker_, clock_, meter_.ops(), began);
  }
  void apply(pb::MetaJob::Operation operation, uint64_t index);
  void apply_off_clock(pb::MetaJob::Operation operation, uint64_t from);

  const pb::MetaJob& job_;
  const pb::MetaWorker& share_;
  Worker& worker_;
  Meter& meter_;
  uint64_t& entries_;
  const std::unique_ptr<Tree> tree_;
  LoopClock clock_;
  Schedule schedule_;
  EntryName name_;
  EntryName new_name_;
  const Content content_;
  std::vector<std::byte> buffer_;
};

}  // namespace lockstep
