#include "agent/runner/phase.h"

#include <sys/prctl.h>
#include <algorithm>
#include <thread>
#include "agent/runner/reports.h"
#include "common/error.h"

namespace lockstep {

pb::Records Phase::execute() {
  make_pools();
  try {
    run_pools();
  } catch (...) {
    // The workloads hold the target open, which would keep it from being cleared or mounted again.
    std::list<WorkerPool> abandoned;
    const std::scoped_lock lock(mutex_);
    abandoned.swap(pools_);
    throw;
  }
  context_.show_life();
  pb::Records records;
  for (WorkerPool& pool : pools_) *records.add_groups() = pool.finish();
  return records;
}

void Phase::make_pools() {
  std::list<WorkerPool> pools;
  for (const pb::Group& group : request_.groups()) pools.emplace_back(group, context_);
  if (pools.empty()) throw bad_input("a phase needs a group");
  const std::scoped_lock lock(mutex_);
  pools_.swap(pools);
}

void Phase::run_pools() {
  {
    std::vector<std::jthread> threads;
    try {
      for (WorkerPool& pool : pools_) {
        for (Worker& worker : pool.workers()) threads.emplace_back([&] { work(pool, worker); });
      }
      lead(threads.size());
    } catch (...) {
      cancel();
      throw;
    }
  }
  await_stage(Stage::kCollecting);
}

void Phase::lead(size_t workers) {
  await_count(prepared_, workers);
  for (WorkerPool& pool : pools_) pool.make_gauges();
  advance(Stage::kReady);
  pb::Report report;
  report.mutable_ready()->set_workers(workers);
  context_.send(report);

  await_stage(Stage::kStartKnown);
  const Nanos step =
      request_.interval_ns() > 0 ? std::max<Nanos>(Nanos(request_.interval_ns()), 1ms) : 0ns;
  for (WorkerPool& pool : pools_) pool.set_start(start_at_, step);
  advance(Stage::kRunning);
  await_clocks();
  // All at once, since groups may share a counter.
  for (WorkerPool& pool : pools_) {
    if (pool.has_clocks()) pool.read_counters_again();
  }
  for (WorkerPool& pool : pools_) pool.report_intervals();
  report.mutable_stopped();
  context_.send(report);

  await_stage(Stage::kCollecting);
  // Workers that only serve or observe have no clock of their own to tell when the load ends.
  for (WorkerPool& pool : pools_) {
    if (!pool.has_clocks()) pool.read_counters_again();
  }
}

void Phase::await_clocks() {
  while (true) {
    std::unique_lock lock(mutex_);
    const size_t returned = returned_;
    lock.unlock();
    if (std::ranges::all_of(pools_, &WorkerPool::is_off_clock)) return;
    Instant due = Instant::max();
    for (WorkerPool& pool : pools_) due = std::min(due, pool.report_intervals());
    await_count(returned_, returned + 1, due);
  }
}

void Phase::work(WorkerPool& pool, Worker& worker) {
  // By default the kernel may wake a sleeper 50 µs late.
  ::prctl(PR_SET_TIMERSLACK, 1);
  try {
    const std::unique_ptr<Task> task = pool.prepare(worker);
    count_in(prepared_);
    await_stage(Stage::kRunning);
    pool.run(*task, worker, [&] { on_finished(); });
    worker.rest();
    count_in(returned_);
    await_stage(Stage::kCollecting);
    worker.show_life();
    task->settle();
  } catch (const Cancelled&) {
    cancel();
  } catch (const std::exception& error) {
    // Sent from here, since another worker may be stuck and never be joined.
    if (!any_failed_.exchange(true)) context_.send(failure_report(error));
    cancel();
  }
  worker.rest();
}

void Phase::on_finished() {
  if (any_finished_.exchange(true)) return;
  stop(true);
  pb::Report report;
  report.mutable_finished();
  context_.send(report);
}

void Phase::start(Instant at) {
  {
    const std::scoped_lock lock(mutex_);
    if (stage_ != Stage::kReady) throw bad_input("Start came before the agent was ready");
    start_at_ = at;
  }
  advance(Stage::kStartKnown);
}

void Phase::stop(bool only_stonewalls) {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kPreparing || stage_ == Stage::kCancelled) return;
  for (WorkerPool& pool : pools_) {
    if (pool.has_stonewall() || !only_stonewalls) pool.stop_clocks();
  }
}

void Phase::hear(const pb::Note& note) {
  const std::scoped_lock lock(mutex_);
  if (stage_ != Stage::kStartKnown && stage_ != Stage::kRunning) return;
  for (WorkerPool& pool : pools_) pool.hear(note);
}

void Phase::collect() {
  {
    const std::scoped_lock lock(mutex_);
    if (stage_ < Stage::kRunning) throw bad_input("Collect came before the phase had run");
    for (WorkerPool& pool : pools_) pool.stop_all(false);
  }
  advance(Stage::kCollecting);
}

void Phase::cancel() {
  advance(Stage::kCancelled);
  const std::scoped_lock lock(mutex_);
  for (WorkerPool& pool : pools_) pool.stop_all(true);
}

Instant Phase::sample(pb::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (pools_.empty()) return stage_ == Stage::kPreparing ? context_.alive_at() : Instant::max();
  // Workers add their meters while preparing.
  const bool has_meters = stage_ != Stage::kPreparing && stage_ != Stage::kCancelled;
  Instant quietest = Instant::max();
  progress.set_least_done(1);
  for (const WorkerPool& pool : pools_)
    quietest = std::min(quietest, pool.sample(progress, has_meters));
  progress.set_least_done(std::min(progress.least_done(), progress.most_done()));
  progress.set_flushing(stage_ == Stage::kRunning &&
                        std::ranges::none_of(pools_, &WorkerPool::is_issuing));
  return quietest;
}

void Phase::advance(Stage stage) {
  {
    const std::scoped_lock lock(mutex_);
    stage_ = std::max(stage_, stage);
  }
  stage_changed_.notify_all();
  count_changed_.notify_all();
}

void Phase::count_in(size_t& count) {
  const std::scoped_lock lock(mutex_);
  ++count;
  count_changed_.notify_one();
}

void Phase::await_stage(Stage stage) {
  std::unique_lock lock(mutex_);
  stage_changed_.wait(lock, [&] { return stage_ >= stage; });
  if (stage_ == Stage::kCancelled) throw Cancelled();
}

void Phase::await_count(const size_t& count, size_t wanted, Instant until) {
  std::unique_lock lock(mutex_);
  const auto reached = [&] { return count >= wanted || stage_ == Stage::kCancelled; };
  if (until == Instant::max()) {
    count_changed_.wait(lock, reached);
  } else {
    count_changed_.wait_until(lock, until, reached);
  }
  if (stage_ == Stage::kCancelled) throw Cancelled();
}

}  // namespace lockstep
