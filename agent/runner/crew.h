#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "proto/control.pb.h"

namespace lockstep {

// Takes one agent's workers through a phase, and keeps their time.
class Crew {
 public:
  Crew(RunContext& context, pb::Prepare request)
      : context_(context), request_(std::move(request)) {}

  // Blocks from preparing to settling, and sends Ready, Finished and Stopped on the way.
  pb::Record execute();

  // The controller's commands, from another thread.
  void start(Instant at);
  void stop();
  void collect();
  void cancel();

  // Adds the totals, and returns the last sign of life of the worker that has been quiet longest.
  Instant sample(pb::Progress& progress);

 private:
  enum class Stage : uint8_t { kPreparing, kReady, kStartKnown, kRunning, kCollecting, kCancelled };

  void lead(Workload& workload, pb::Record& record);
  void work(Workload& workload, Worker& worker);
  void run_on_clock(Task& task, Worker& worker);
  void add_lanes(pb::Record& record) const;

  void advance(Stage stage);
  // These throw Cancelled.
  void await_stage(Stage stage);
  void await_count(const size_t& count, size_t wanted);
  void tally(size_t& count);

  RunContext& context_;
  const pb::Prepare request_;
  std::mutex mutex_;
  std::condition_variable stage_changed_;
  std::condition_variable count_changed_;
  std::list<Worker> workers_;
  Stage stage_ = Stage::kPreparing;
  Instant start_at_;
  size_t prepared_ = 0;
  size_t off_clock_ = 0;
  std::atomic<bool> any_finished_ = false;
  std::atomic<bool> any_failed_ = false;
};

}  // namespace lockstep
