#include "agent/runner/phase.h"

#include <sys/prctl.h>
#include <algorithm>
#include <thread>
#include "agent/runner/reports.h"
#include "common/error.h"

namespace lockstep {

pb::Records Phase::execute() {
  make_crews();
  try {
    run_crews();
  } catch (...) {
    // The workloads hold the target open, which would keep it from being cleared or mounted again.
    std::list<Crew> abandoned;
    const std::scoped_lock lock(mutex_);
    abandoned.swap(crews_);
    throw;
  }
  context_.show_life();
  pb::Records records;
  for (Crew& crew : crews_) *records.add_groups() = crew.finish();
  return records;
}

void Phase::make_crews() {
  std::list<Crew> crews;
  for (const pb::Group& group : request_.groups()) crews.emplace_back(group, context_);
  if (crews.empty()) throw bad_input("a phase needs a group");
  const std::scoped_lock lock(mutex_);
  crews_.swap(crews);
}

void Phase::run_crews() {
  {
    std::vector<std::jthread> threads;
    try {
      for (Crew& crew : crews_) {
        for (Worker& worker : crew.workers()) threads.emplace_back([&] { work(crew, worker); });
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
  advance(Stage::kReady);
  pb::Report report;
  report.mutable_ready()->set_workers(workers);
  context_.send(report);

  await_stage(Stage::kStartKnown);
  const Nanos step =
      request_.interval_ns() > 0 ? std::max<Nanos>(Nanos(request_.interval_ns()), 1ms) : 0ns;
  for (Crew& crew : crews_) crew.set_start(start_at_, step);
  advance(Stage::kRunning);
  await_clocks();
  // All at once, since groups may share a counter.
  for (Crew& crew : crews_) {
    if (crew.has_clocks()) crew.read_counters_again();
  }
  for (Crew& crew : crews_) crew.report_intervals();
  report.mutable_stopped();
  context_.send(report);

  await_stage(Stage::kCollecting);
  // Workers that only serve or observe have no clock of their own to tell when the load ends.
  for (Crew& crew : crews_) {
    if (!crew.has_clocks()) crew.read_counters_again();
  }
}

void Phase::await_clocks() {
  while (true) {
    std::unique_lock lock(mutex_);
    const size_t returned = returned_;
    lock.unlock();
    if (std::ranges::all_of(crews_, &Crew::is_off_clock)) return;
    Instant due = Instant::max();
    for (Crew& crew : crews_) due = std::min(due, crew.report_intervals());
    await_count(returned_, returned + 1, due);
  }
}

void Phase::work(Crew& crew, Worker& worker) {
  // By default the kernel may wake a sleeper 50 µs late.
  ::prctl(PR_SET_TIMERSLACK, 1);
  try {
    const std::unique_ptr<Task> task = crew.prepare(worker);
    tally(prepared_);
    await_stage(Stage::kRunning);
    crew.run(*task, worker, [&] { on_finished(); });
    Crew::rest(worker);
    tally(returned_);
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
  Crew::rest(worker);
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
  for (Crew& crew : crews_) {
    if (crew.has_stonewall() || !only_stonewalls) crew.stop_clocks();
  }
}

void Phase::collect() {
  {
    const std::scoped_lock lock(mutex_);
    if (stage_ < Stage::kRunning) throw bad_input("Collect came before the phase had run");
    for (Crew& crew : crews_) crew.stop_all(false);
  }
  advance(Stage::kCollecting);
}

void Phase::cancel() {
  advance(Stage::kCancelled);
  const std::scoped_lock lock(mutex_);
  for (Crew& crew : crews_) crew.stop_all(true);
}

Instant Phase::sample(pb::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (crews_.empty()) return stage_ == Stage::kPreparing ? context_.alive_at() : Instant::max();
  // Workers add their meters while preparing.
  const bool has_meters = stage_ != Stage::kPreparing && stage_ != Stage::kCancelled;
  Instant quietest = Instant::max();
  progress.set_least_done(1);
  for (const Crew& crew : crews_) quietest = std::min(quietest, crew.sample(progress, has_meters));
  progress.set_least_done(std::min(progress.least_done(), progress.most_done()));
  progress.set_flushing(stage_ == Stage::kRunning &&
                        std::ranges::none_of(crews_, &Crew::is_issuing));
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

void Phase::tally(size_t& count) {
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
