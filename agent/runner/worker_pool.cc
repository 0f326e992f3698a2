#include "agent/runner/worker_pool.h"

#include <algorithm>
#include <map>
#include <thread>
#include "agent/core/brief_task.h"
#include "agent/probes/thread_cpu.h"
#include "agent/workloads/table.h"
#include "common/thin_log.h"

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
    pb::Counter& moved = *record.add_counters() = counter;
    moved.set_value(counter.value() - earlier->value());
    moved.set_before(earlier->value());
  }
}

// A brief task is warmed, and then keeps its CPU. The time that this takes is added to `used`.
void await_start(Task& task, Instant start_at, ThreadCpu& used) {
  auto* brief = dynamic_cast<BriefTask*>(&task);
  const Nanos warming = brief != nullptr ? brief->time_to_warm() : 0ns;
  if (warming == 0ns || monotonic_now() > start_at - warming) {
    std::this_thread::sleep_until(start_at);
    return;
  }
  std::this_thread::sleep_until(start_at - warming);
  if (monotonic_now() < start_at) brief->warm_cpu();
  while (monotonic_now() < start_at) {
  }
  used.running = thread_cpu_time();
}

}  // namespace

WorkerPool::WorkerPool(pb::Group group, RunContext& context)
    : group_(std::move(group)), context_(context), workload_(make_workload(group_.job(), context)) {
  workload_->tell = [this](const Any& body) {
    pb::Report report;
    report.mutable_note()->set_group_id(group_.id());
    *report.mutable_note()->mutable_body() = body;
    context_.send(report);
  };
  const size_t count = workload_->worker_count();
  for (size_t i = 0; i < count; ++i)
    workers_.emplace_back(i, log_capacity(count), Nanos(group_.duration_ns()));
}

std::unique_ptr<Task> WorkerPool::prepare(Worker& worker) {
  worker.show_life();
  std::unique_ptr<Task> task = workload_->prepare(worker);
  worker.rest();
  return task;
}

void WorkerPool::hear(const pb::Note& note) {
  if (note.group_id() == group_.id()) workload_->hear(note.body());
}

void WorkerPool::make_gauges() {
  gauges_ = workload_->gauges();
  if (!workers_.empty()) gauges_.push_back(cpu_quota_gauge());
  std::erase(gauges_, nullptr);
}

void WorkerPool::read_counters() {
  counters_before_ = workload_->read_counters();
  readings_.clear();
  for (const Gauge& gauge : gauges_) readings_.push_back(gauge());
}

void WorkerPool::set_start(Instant start_at, Nanos step) {
  start_at_ = start_at + workload_->delay() + workload_->ramp();
  awaits_clocks_ = start_at_ > start_at;
  step_ = step;
  std::vector<const Meter*> meters;
  for (const Worker& worker : workers_) {
    if (!worker.meters_.empty()) ++metered_;
    for (const Meter& meter : worker.meters_) meters.push_back(&meter);
  }
  if (step > 0ns) {
    intervals_.emplace(meters, start_at_, step, [this](pb::Interval interval) {
      interval.set_group_id(group_.id());
      pb::Report report;
      *report.mutable_interval() = std::move(interval);
      context_.send(report);
    });
  }
  read_counters();
}

void WorkerPool::lead_in(Task& task, Worker& worker) const {
  if (worker.sleep_until(start_at_ - workload_->ramp()) && workload_->ramp() > 0ns) {
    worker.started_at_ = monotonic_now();
    task.ramp(start_at_);
  }
  worker.sleep_until(start_at_);
}

void WorkerPool::run(Task& task, Worker& worker, const std::function<void()>& on_finished) {
  const bool metered = !worker.meters_.empty();
  worker.named_start_ = start_at_;
  if (metered && worker.duration() > 0ns) worker.stop_at(start_at_ + worker.duration());
  for (Meter& meter : worker.meters_) {
    if (step_ > 0ns) meter.begin_intervals(start_at_, step_);
  }
  const bool leads_in = workload_->delay() + workload_->ramp() > 0ns;
  if (leads_in) lead_in(task, worker);
  ThreadCpu before = read_thread_cpu();

  if (!leads_in) await_start(task, start_at_, before);
  worker.started_at_ = monotonic_now();
  worker.alive_at_ = worker.started_at_;
  task.run();
  const Instant ended_at = monotonic_now();

  worker.issuing_ = false;
  if (!metered) return;
  if (++finished_ == (has_stonewall() ? 1 : metered_)) on_finished();
  const ThreadCpu after = read_thread_cpu();
  worker.timing_.set_worker(worker.index());
  worker.timing_.set_start_at_ns(to_ns(worker.started_at_));
  worker.timing_.set_end_at_ns(to_ns(ended_at));
  worker.timing_.set_cpu_ns((after.running - before.running).count());
  worker.timing_.set_cpu_wait_ns((after.waiting - before.waiting).count());
  ++off_clock_;
}

Instant WorkerPool::report_intervals() {
  const Instant now = monotonic_now();
  if (awaits_clocks_ && !is_off_clock()) {
    if (now < start_at_) return start_at_;
    // What a ramp moved must not pass for proof of the timed work.
    read_counters();
    awaits_clocks_ = false;
  }
  if (!intervals_) return Instant::max();
  if (!is_off_clock()) return intervals_->report(now);
  Instant ended_at = start_at_;
  for (const Worker& worker : workers_)
    ended_at = std::max(ended_at, instant_from_ns(worker.timing_.end_at_ns()));
  intervals_->finish(ended_at);
  intervals_.reset();
  return Instant::max();
}

void WorkerPool::read_counters_again() {
  const double seconds = std::max(to_seconds(monotonic_now() - start_at_), 1e-6);
  add_differences(record_, counters_before_, workload_->read_counters());
  Signals signals;
  for (const Reading& reading : std::exchange(readings_, {})) reading(seconds, signals);
  record_.mutable_signals()->insert(signals.begin(), signals.end());
}

pb::Record WorkerPool::finish() {
  std::map<std::string, std::pair<pb::Lane*, Histogram>> lanes;
  for (const Worker& worker : workers_) {
    for (const Meter& meter : worker.meters_) {
      auto& [lane, latency] = lanes[meter.lane()];
      if (lane == nullptr) lane = record_.add_lanes();
      lane->set_name(meter.lane());
      lane->set_latency_scale(meter.latency_scale());
      latency.merge(meter.latency());
      pb::Track& track = *lane->add_tracks() = worker.timing_;
      meter.fill_log(track, worker.started_at_);
      thin_log(track, most_log_entries(group_.hosts(), workers_.size()));
    }
  }
  for (const auto& [name, merged] : lanes)
    *merged.first->mutable_latency() = merged.second.to_proto();
  workload_->finish(record_);
  // It may hold the target open, which a later query may want to unmount.
  workload_.reset();
  return std::move(record_);
}

void WorkerPool::stop_clocks() {
  for (Worker& worker : workers_) {
    if (!worker.meters_.empty()) worker.stop_at(Instant::min());
  }
}

void WorkerPool::stop_all(bool cancelled) {
  for (Worker& worker : workers_) {
    if (cancelled) worker.cancelled_ = true;
    worker.stop_at(Instant::min());
  }
}

Instant WorkerPool::sample(pb::Progress& progress, bool with_meters) const {
  Instant quietest = Instant::max();
  for (const Worker& worker : workers_) {
    quietest = std::min(quietest, worker.last_sign_of_life(with_meters));
    if (!with_meters || worker.meters_.empty()) continue;
    uint64_t ops = 0;
    for (const Meter& meter : worker.meters_) {
      const IntervalMarks::Mark totals = meter.marks().latest();
      ops += totals.ops;
      progress.set_bytes(progress.bytes() + totals.bytes);
    }
    progress.set_ops(progress.ops() + ops);
    if (worker.expected_ops_ == 0) continue;
    const double done = static_cast<double>(ops) / static_cast<double>(worker.expected_ops_);
    progress.set_most_done(std::max(progress.most_done(), done));
    progress.set_least_done(std::min(progress.least_done(), done));
  }
  return quietest;
}

bool WorkerPool::is_issuing() const {
  return std::ranges::any_of(
      workers_, [](const Worker& worker) { return !worker.meters_.empty() && worker.issuing_; });
}

}  // namespace lockstep
