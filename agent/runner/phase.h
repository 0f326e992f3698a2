#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <vector>
#include "agent/runner/worker_pool.h"

namespace lockstep {

// Takes this agent's groups through a phase, from one barrier to one record.
class Phase {
 public:
  Phase(RunContext& context, pb::Prepare request)
      : context_(context), request_(std::move(request)) {}

  // Blocks from preparing to settling, and sends Ready, Intervals, Finished and Stopped on the way.
  pb::Records execute();

  // The controller's commands, from another thread.
  void start(Instant at);
  void stop(bool only_stonewalls);
  void hear(const pb::Note& note);
  void collect();
  void cancel();

  // Adds the totals, and returns the last sign of life of the worker that has been quiet longest.
  Instant sample(pb::Progress& progress);

 private:
  enum class Stage : uint8_t { kPreparing, kReady, kStartKnown, kRunning, kCollecting, kCancelled };

  void make_pools();
  void run_pools();
  void lead(size_t workers);
  void await_clocks();
  void work(WorkerPool& pool, Worker& worker);
  void on_finished();

  void advance(Stage stage);
  void count_in(size_t& count);
  // These throw Cancelled.
  void await_stage(Stage stage);
  void await_count(const size_t& count, size_t wanted, Instant until = Instant::max());

  RunContext& context_;
  const pb::Prepare request_;

  std::mutex mutex_;
  std::condition_variable stage_changed_;
  std::condition_variable count_changed_;
  std::list<WorkerPool> pools_;
  Stage stage_ = Stage::kPreparing;
  Instant start_at_;
  size_t prepared_ = 0;
  size_t returned_ = 0;
  std::atomic<bool> any_finished_ = false;
  std::atomic<bool> any_failed_ = false;
};

}  // namespace lockstep
