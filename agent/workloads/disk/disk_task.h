#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/core/buffer.h"
#include "agent/core/loop_clock.h"
#include "agent/core/workload.h"
#include "agent/data/block_order.h"
#include "agent/data/content.h"
#include "agent/targets/volume/volume.h"

namespace lockstep {

// What a worker leaves for its workload to report.
struct DiskOutcome {
  uint32_t generation = 0;
  std::map<std::string, std::string> method;
  Nanos settle{0};
  pb::DiskDetail::Trace trace;
};

// One worker's passes over its file: the pattern's blocks, through the engine, into the meters.
class DiskTask final : public Task {
 public:
  DiskTask(const pb::DiskJob& job, Volume& volume, Worker& worker, DiskOutcome& outcome);

  void run() override;
  void settle() override;

  // The memory that one worker's buffers take.
  static uint64_t buffer_bytes(const pb::DiskJob& job);

 private:
  void open_files(bool fresh);
  void begin_pass();
  void flush();

  // Goes on with the pass until it is done or, on the clock, until the worker is stopped.
  template <bool kOnClock>
  void transfer();
  template <bool kOnClock>
  void complete(Operation& operation);
  // Waits for operations in flight, but no longer than `until`.
  template <bool kOnClock>
  void reap(Instant until);
  void load_next(Operation& operation);
  bool writes_block(uint64_t block) const;

  // Under a rate: whether the next operation is due, waiting for it if nothing is in flight.
  bool await_due(bool idle);
  Instant due_at() const;

  // The variations that act around each operation.
  void before(Operation& operation);
  void after(Operation& operation);
  void disturb_readahead(Operation operation);

  template <typename Wanted, typename Visit>
  void read_blocks(Engine& engine, Wanted wanted, Visit visit);
  void read_whole_file();
  void read_back_writes();

  const pb::DiskJob& job_;
  const pb::DiskFile& file_;
  const std::string path_;
  Volume& volume_;
  Worker& worker_;
  DiskOutcome& outcome_;
  const Content content_;
  BlockOrder order_;
  const bool has_variations_;
  // For reads and for writes: one and the same unless the test is mixed.
  std::array<Meter*, 2> meters_{};

  Buffer buffer_;
  std::vector<Operation> operations_;
  std::vector<Operation*> idle_;
  std::vector<Operation*> done_;
  // After the buffers, so that these are destroyed first.
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> copy_;

  LoopClock clock_;
  Instant now_;
  uint64_t issued_ = 0;
  uint64_t writes_ = 0;
  uint32_t left_to_trace_ = 0;
  uint32_t generation_;
};

}  // namespace lockstep
