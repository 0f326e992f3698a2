#include "agent/runner/crew.h"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>

#include "agent/probes/thread_cpu.h"
#include "agent/runner/reports.h"
#include "agent/workloads/table.h"

namespace lockstep {
namespace {

// An agent's logs share one budget, so that its Record stays small however many workers it has.
size_t log_capacity(size_t workers) {
  constexpr size_t kEntriesPerAgent = 65536;
  return std::clamp<size_t>(kEntriesPerAgent / std::max<size_t>(workers, 1), 64, 2048);
}

void add_differences(pb::Record& record, const std::vector<pb::Counter>& before,
                     const std::vector<pb::Counter>& after) {
  for (const pb::Counter& counter : after) {
    const auto earlier = std::ranges::find_if(before, [&](const pb::Counter& other) {
      return other.name() == counter.name() && other.scope() == counter.scope();
    });
    if (earlier == before.end()) continue;
    *record.add_counters() =
        make_counter(counter.name(), counter.value() - earlier->value(), counter.scope());
  }
}

}  // namespace

pb::Record Crew::execute() {
  const std::unique_ptr<Workload> workload = make_workload(request_.job(), context_);
  const size_t count = workload->worker_count();
  {
    const std::scoped_lock lock(mutex_);
    for (size_t i = 0; i < count; ++i) {
      workers_.emplace_back(i, log_capacity(count), Nanos(request_.duration_ns()));
    }
  }
  pb::Record record;
  {
    std::vector<std::jthread> threads;
    try {
      for (Worker& worker : workers_) threads.emplace_back([&] { work(*workload, worker); });
      lead(*workload, record);
    } catch (...) {
      cancel();
      throw;
    }
  }
  await_stage(Stage::kCollecting);
  context_.show_life();
  add_lanes(record);
  workload->finish(record);
  return record;
}

void Crew::lead(Workload& workload, pb::Record& record) {
  await_count(prepared_, workers_.size());
  advance(Stage::kReady);
  pb::Report report;
  report.mutable_ready()->set_workers(workers_.size());
  context_.send(report);

  await_stage(Stage::kStartKnown);
  const std::vector<pb::Counter> before = workload.read_counters();
  advance(Stage::kRunning);
  const size_t metered =
      std::ranges::count_if(workers_, [](const Worker& worker) { return !worker.meters_.empty(); });
  await_count(off_clock_, metered);

  // An agent that only serves or observes has no clock of its own to tell it when the load ends.
  if (metered > 0) add_differences(record, before, workload.read_counters());
  report.mutable_stopped();
  context_.send(report);
  await_stage(Stage::kCollecting);
  if (metered == 0) add_differences(record, before, workload.read_counters());
}

void Crew::work(Workload& workload, Worker& worker) {
  // By default the kernel may wake a sleeper 50 µs late.
  ::prctl(PR_SET_TIMERSLACK, 1);
  try {
    const std::unique_ptr<Task> task = workload.prepare(worker);
    worker.rest();
    tally(prepared_);
    await_stage(Stage::kRunning);
    run_on_clock(*task, worker);
    worker.rest();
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

void Crew::run_on_clock(Task& task, Worker& worker) {
  const bool metered = !worker.meters_.empty();
  if (metered && worker.duration() > 0ns) worker.stop_at(start_at_ + worker.duration());
  const ThreadCpu before = read_thread_cpu();
  std::this_thread::sleep_until(start_at_);

  worker.started_at_ = monotonic_now();
  worker.alive_at_ = worker.started_at_;
  task.run();
  const Instant ended_at = monotonic_now();
  worker.issuing_ = false;
  if (!metered) return;

  if (request_.stonewall() && !any_finished_.exchange(true)) {
    stop();
    pb::Report report;
    report.mutable_finished();
    context_.send(report);
  }
  const ThreadCpu after = read_thread_cpu();
  worker.timing_.set_worker(worker.index());
  worker.timing_.set_start_at_ns(to_ns(worker.started_at_));
  worker.timing_.set_end_at_ns(to_ns(ended_at));
  worker.timing_.set_cpu_ns((after.running - before.running).count());
  worker.timing_.set_cpu_wait_ns((after.waiting - before.waiting).count());
  tally(off_clock_);
}

void Crew::add_lanes(pb::Record& record) const {
  std::map<std::string, std::pair<pb::Lane*, Histogram>> lanes;
  for (const Worker& worker : workers_) {
    for (const Meter& meter : worker.meters_) {
      auto& [lane, latency] = lanes[meter.lane()];
      if (lane == nullptr) lane = record.add_lanes();
      lane->set_name(meter.lane());
      lane->set_latency_scale(meter.latency_scale());
      latency.merge(meter.latency());
      meter.fill_log(*lane->add_tracks() = worker.timing_, worker.started_at_);
    }
  }
  for (const auto& [name, merged] : lanes) {
    *merged.first->mutable_latency() = merged.second.to_proto();
  }
}

void Crew::start(Instant at) {
  {
    const std::scoped_lock lock(mutex_);
    if (stage_ != Stage::kReady) throw bad_input("Start came before the agent was ready");
    start_at_ = at;
  }
  advance(Stage::kStartKnown);
}

void Crew::stop() {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kPreparing || stage_ == Stage::kCancelled) return;
  for (Worker& worker : workers_) {
    if (!worker.meters_.empty()) worker.stop_at(Instant::min());
  }
}

void Crew::collect() {
  {
    const std::scoped_lock lock(mutex_);
    if (stage_ < Stage::kRunning) throw bad_input("Collect came before the phase had run");
    for (Worker& worker : workers_) worker.stop_at(Instant::min());
  }
  advance(Stage::kCollecting);
}

void Crew::cancel() {
  advance(Stage::kCancelled);
  const std::scoped_lock lock(mutex_);
  for (Worker& worker : workers_) {
    worker.cancelled_ = true;
    worker.stop_at(Instant::min());
  }
}

Instant Crew::sample(pb::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (workers_.empty()) return stage_ == Stage::kPreparing ? context_.alive_at() : Instant::max();
  // Workers add their meters while preparing.
  const bool has_meters = stage_ != Stage::kPreparing && stage_ != Stage::kCancelled;
  Instant quietest = Instant::max();
  std::vector<double> shares_done;
  bool issuing = false;
  for (const Worker& worker : workers_) {
    quietest = std::min(quietest, worker.last_sign_of_life(has_meters));
    if (!has_meters || worker.meters_.empty()) continue;
    uint64_t ops = 0;
    for (const Meter& meter : worker.meters_) {
      ops += meter.ops();
      progress.set_bytes(progress.bytes() + meter.bytes());
    }
    progress.set_ops(progress.ops() + ops);
    issuing = issuing || worker.issuing_;
    if (worker.expected_ops_ > 0) {
      shares_done.push_back(static_cast<double>(ops) / static_cast<double>(worker.expected_ops_));
    }
  }
  if (!shares_done.empty()) {
    progress.set_most_done(std::ranges::max(shares_done));
    progress.set_least_done(std::ranges::min(shares_done));
  }
  progress.set_flushing(stage_ == Stage::kRunning && !issuing);
  return quietest;
}

void Crew::advance(Stage stage) {
  {
    const std::scoped_lock lock(mutex_);
    stage_ = std::max(stage_, stage);
  }
  stage_changed_.notify_all();
  count_changed_.notify_all();
}

void Crew::await_stage(Stage stage) {
  std::unique_lock lock(mutex_);
  stage_changed_.wait(lock, [&] { return stage_ >= stage; });
  if (stage_ == Stage::kCancelled) throw Cancelled();
}

void Crew::await_count(const size_t& count, size_t wanted) {
  std::unique_lock lock(mutex_);
  count_changed_.wait(lock, [&] { return count >= wanted || stage_ == Stage::kCancelled; });
  if (stage_ == Stage::kCancelled) throw Cancelled();
}

void Crew::tally(size_t& count) {
  const std::scoped_lock lock(mutex_);
  ++count;
  count_changed_.notify_one();
}

}  // namespace lockstep
