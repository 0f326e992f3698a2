#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/core/brief_task.h"
#include "agent/core/buffer.h"
#include "agent/core/loop_clock.h"
#include "agent/core/schedule.h"
#include "agent/core/workload.h"
#include "agent/workloads/disk/account.h"
#include "agent/workloads/disk/operation_stream.h"
#include "agent/workloads/disk/ready_data.h"
#include "agent/workloads/disk/worker_files.h"
#include "agent/workloads/disk/write_behind.h"

namespace lockstep {

class Rehearsal;

// What a worker leaves for its workload to report.
struct DiskOutcome {
  // Each pass of writes makes a generation of its files.
  uint32_t passes_written = 0;
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  std::map<std::string, std::string> method;
  Nanos settle{0};
  // On the clock.
  Nanos reading_back{0};
  pb::DiskDetail::Trace trace;
  pb::WorkerAccount account;
};

// One worker's passes over its files: its source's operations, through the engine, into the meters.
class DiskTask final : public Task, public BriefTask {
 public:
  // The job's own list of files is not used.
  DiskTask(pb::FileJob job, std::span<const pb::DiskFile> files, const VolumeOf& volume_of,
           Worker& worker, size_t workers, DiskOutcome& outcome);

  DiskTask(const DiskTask&) = delete;
  DiskTask& operator=(const DiskTask&) = delete;
  ~DiskTask() override;

  Nanos time_to_warm() const override;
  void warm_cpu() override;
  void ramp(Instant until) override;
  void run() override;
  void settle() override;

 private:
  Meter*& meter_of(OperationKind kind) { return meters_[static_cast<size_t>(kind)]; }
  void add_meters();
  void begin_pass();
  bool wants_another_pass();
  void check_finished_pass();
  void flush();
  void evict();

  // Each goes on with the pass until it is done or, on the clock, until the worker is stopped. The
  // first two are for jobs with no pace and no variations.
  void transfer_singly();
  void transfer_queued();
  template <bool kOnClock>
  void transfer();

  // Whether the pass has an operation left.
  bool has_next();
  // Makes it this operation, and returns the engine that takes it.
  Engine& load_next(Operation& operation);
  void load_data(Operation& write, const HeldFile& file);
  template <bool kOnClock>
  void issue();
  // Waits for operations in flight, but no longer than `until`.
  template <bool kOnClock>
  void reap(Instant until);
  void count(const Operation& operation);
  void record(const Operation& operation, Nanos latency);
  bool is_ramping() const { return ramp_end_ != Instant::max(); }
  bool has_room();

  // Under a rate: whether the next operation is due, waiting for it if nothing is in flight.
  bool await_due(bool idle);
  Instant due_at() const { return worker_.started_at() + stream_.next_due(); }

  // In variations.cc: what acts around each operation, and between them with nothing in flight.
  void before(Operation& operation);
  void after(Operation& operation);
  void disturb_readahead(Operation operation);
  void flush_between(bool on_clock);
  // Takes the next operation, which is a flush or a wait.
  void pause(bool on_clock);
  // Whether the next operation's file is open, opening it unless that needs an empty queue.
  bool open_next(bool idle);
  // In the same: passes off the clock.
  void read_through(OperationStream& stream, const std::function<void(Operation&)>& visit);
  void preload();
  void read_back_writes();

  const pb::FileJob job_;
  Worker& worker_;
  DiskOutcome& outcome_;
  const uint64_t seed_;
  OperationStream stream_;
  const bool has_variations_;
  const bool queues_;
  // By kind. Reads and writes share one unless the test is mixed, and flushes may have none.
  std::array<Meter*, kOperationNames.size()> meters_{};
  std::optional<Account> account_;
  // An endless pass makes a new generation with each batch, so that no data is written twice.
  const bool renews_data_;
  // The most of an operation that has a buffer.
  const uint64_t block_;

  Buffer buffer_;
  std::vector<Operation> operations_;
  std::vector<Operation*> idle_;
  std::vector<Operation*> done_;
  // After the buffers, so that the engines are destroyed first.
  WorkerFiles files_;
  // Whichever holds the operations in flight.
  Engine* queue_ = nullptr;
  std::unique_ptr<Rehearsal> rehearsal_;
  std::optional<ReadyData> ready_data_;

  LoopClock clock_;
  Instant now_;
  Instant ramp_end_ = Instant::max();
  // The ramp ended within a pass.
  bool resumes_pass_ = false;
  // The queue was full, and has yet to drain to refill_at.
  bool draining_ = false;
  uint64_t issued_ = 0;
  uint32_t left_to_trace_ = 0;
  WriteBehind write_behind_;
  // Where flushes have no lane: the write that is counted once the flush after it has ended.
  const Operation* awaits_flush_ = nullptr;
};

}  // namespace lockstep
