#include "controller/service/queue.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <algorithm>

#include "common/random.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/model/run_status.h"
#include "controller/run/dry_run.h"
#include "controller/run/live_state.h"
#include "controller/run/plan_reading.h"
#include "controller/service/journal.h"
#include "controller/service/run_process.h"
#include "controller/store/digest.h"

namespace lockstep {
namespace {

constexpr Nanos kOrphanPatience = 60s;
// Agents whose controller was killed need a moment to clear up.
constexpr Nanos kClearingTime = 1s;
constexpr int kMostSamples = 600;
constexpr double kSampleEverySeconds = 0.5;
constexpr int kMostWaitsNamed = 10;

void add_sample(pb::RunState& seen, const pb::LiveState& live) {
  *seen.mutable_live() = live;
  auto& samples = *seen.mutable_samples();
  const bool has_a_rate =
      live.has_rate() || std::ranges::any_of(live.loads(), &pb::LiveState::Load::has_bytes_per_s);
  if (!has_a_rate || (!samples.empty() &&
                      live.elapsed_s() < samples.rbegin()->elapsed_s() + kSampleEverySeconds)) {
    return;
  }
  if (samples.size() == kMostSamples) samples.DeleteSubrange(0, 1);
  pb::LiveState& sample = *samples.Add() = live;
  sample.clear_hosts();
  sample.clear_events();
}

}  // namespace

Queue::Queue(Store& store, SiteFleet& site, size_t most_runs)
    : store_(store), site_(site), most_runs_(most_runs) {
  const std::string path = store_.history().directory() / "processes.lock";
  processes_lock_ =
      Descriptor(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open", path));
  restore();
}

void Queue::begin() {
  recovery_ = std::jthread([this] { await_earlier_processes(); });
}

void Queue::restore() {
  Database& database = store_.database();
  database.run("SELECT file, summary, submission FROM queue ORDER BY number", {},
               [&](const Database::Row& row) {
                 Job& job = jobs_.emplace_back();
                 job.file = row.text(0);
                 job.summary = database.decode<pb::RunSummary>(row.text(1));
                 job.submission = database.decode<pb::Submission>(row.text(2));
               });
  for (Job& job : jobs_) {
    try {
      job.reservation = admit(job.submission, site_.site()).reservation;
    } catch (const Error& error) {
      job.why_stopped = fmt::format("the service no longer takes this plan: {}", error.what());
    }
  }
}

// The runs of a service that died interrupt themselves, and save what they have.
void Queue::await_earlier_processes() {
  const Instant deadline = monotonic_now() + kOrphanPatience;
  std::unique_lock lock(mutex_);
  while (::flock(processes_lock_.get(), LOCK_EX | LOCK_NB) != 0 && monotonic_now() < deadline) {
    if (changed_.wait_for(lock, 20ms, [&] { return stopping_; })) return;
  }
  ::flock(processes_lock_.get(), LOCK_SH | LOCK_NB);
  std::vector<Job*> over;
  for (Job& job : jobs_) {
    // A run's first act is to save its result, so one with none has touched nothing.
    std::error_code absent;
    const bool had_begun = std::filesystem::exists(store_.history().path_of(job.file), absent);
    if (job.begun || (!had_begun && job.why_stopped.empty())) continue;
    if (had_begun && !job.stop) job.why_stopped = "the service ended abruptly during this run";
    job.begun = true;
    over.push_back(&job);
  }
  lock.unlock();
  for (Job* job : over) close(*job);
  lock.lock();
  if (!over.empty()) changed_.wait_for(lock, kClearingTime, [&] { return stopping_; });
  recovered_ = true;
  start_what_can();
}

pb::RunSummary Queue::submit(const pb::Submission& submission, const std::string& owner,
                             const std::string& schedule, const Origins& origins) {
  Admitted admitted = admit(submission, site_.site(), {}, origins);
  pb::RunOrder order;
  *order.mutable_submission() = submission;
  order.set_run_id(random_hex(12));
  order.set_owner(owner);
  pb::RunSummary summary = summarise_run(opening_of_order(order));
  set_status(summary, RunStatus::kQueued);
  summary.set_hosts(admitted.fleet.hosts.size());
  summary.set_owner(owner);
  summary.set_schedule(schedule);

  const std::scoped_lock lock(mutex_);
  if (stopping_ || jobs_.size() >= most_runs_) {
    throw Error(ExitStatus::kFailed,
                stopping_ ? "the service is stopping; submit it again when it is back"
                          : fmt::format("the queue is full, with {}; wait, or cancel some",
                                        counted(jobs_.size(), "run")),
                EAGAIN);
  }
  const std::string file = History::new_file(summary.id());
  store_.database().transact([&] {
    store_.database().run("INSERT INTO queue (file, summary, submission) VALUES (?, ?, ?)",
                          {file, Database::Blob{summary.SerializeAsString()},
                           Database::Blob{submission.SerializeAsString()}});
    store_.announce(file, summary);
  });
  Job& job = jobs_.emplace_back();
  job.file = file;
  job.summary = summary;
  job.submission = submission;
  job.reservation = std::move(admitted.reservation);
  log_event(fmt::format("run {}: submitted by {}: {}", summary.id(), owner, summary.command()));
  start_what_can();
  return summary;
}

pb::DryRunReply Queue::dry_run(const pb::Submission& submission, const Origins& origins) const {
  const ExpandedPlan plan = admit(submission, site_.site(), {}, origins).plan;
  const Options no_options;
  pb::DryRunReply reply;
  reply.set_text(render_dry_run(plan));
  for (const HostSpec& host : plan.fleet.hosts) reply.add_hosts(printable(host.name));
  reply.set_reading(render_reading(plan, Settings(no_options)));
  return reply;
}

// One that has begun is told to stop.
bool Queue::must_give_way(Job& job) {
  if (!job.submission.gives_way()) return false;
  const auto other = std::ranges::find_if(jobs_, [&](const Job& each) {
    return !each.submission.gives_way() && each.reservation.clashes_with(job.reservation);
  });
  if (other == jobs_.end()) return false;
  if (job.begun && !job.stop.exchange(true))
    job.why_stopped =
        std::string(kCancelledBy) + "the service, to make way for " + other->summary.id();
  return true;
}

// The caller holds the mutex.
void Queue::start_what_can() {
  if (!recovered_ || stopping_) return;
  Reservation ahead;
  for (Job& job : jobs_) {
    if (must_give_way(job) && !job.begun) continue;
    if (!job.begun && !job.reservation.clashes_with(ahead)) {
      std::thread([this, &job] { carry(job); }).detach();
      job.begun = true;
      set_status(job.summary, RunStatus::kRunning);
      job.summary.set_started(utc_text(std::chrono::system_clock::now()));
      ++carriers_;
    }
    ahead.hosts.insert(job.reservation.hosts.begin(), job.reservation.hosts.end());
    ahead.places.insert(job.reservation.places.begin(), job.reservation.places.end());
  }
}

pb::RunOrder Queue::order_of(const Job& job) const {
  pb::RunOrder order;
  const Settings site = site_.site();
  for (const Option& option : site_options()) {
    if (site.given(option.name)) (*order.mutable_options())[option.name] = site.typed(option.name);
  }
  *order.mutable_submission() = job.submission;
  order.mutable_hosts()->Assign(job.reservation.hosts.begin(), job.reservation.hosts.end());
  order.set_run_id(job.summary.id());
  order.set_owner(job.summary.owner());
  order.set_result_path(store_.history().path_of(job.file));
  order.set_series_path(std::filesystem::path(order.result_path()).replace_extension("csv"));
  return order;
}

void Queue::carry(Job& job) {
  RunEnding ending;
  try {
    {
      const std::scoped_lock lock(mutex_);
      store_.announce(job.file, job.summary);
    }
    ending = supervise_run(
        order_of(job), processes_lock_.get(), job.stop, [&](const pb::LiveState& live) {
          const std::scoped_lock lock(mutex_);
          add_sample(job.seen, live);
          std::ranges::move(events_since(live, job.events_taken), std::back_inserter(new_events_));
        });
    if (WIFSIGNALED(*ending.wait_status)) std::this_thread::sleep_for(kClearingTime);
  } catch (const std::exception& thrown) {
    ending.error = thrown.what();
  }
  close(job, std::move(ending));
  const std::scoped_lock lock(mutex_);
  --carriers_;
  changed_.notify_all();
}

// The job is forgotten only once its result can be read.
void Queue::close(Job& job, RunEnding ending) {
  std::unique_lock lock(mutex_);
  const std::string why_stopped = job.why_stopped;
  lock.unlock();
  const auto result = results_.keep(order_of(job), job.summary, std::move(ending), why_stopped);
  lock.lock();
  ++ended_[result->status()];
  if (has_status(*result, RunStatus::kOk)) ++ended_[summarise_run(*result).verdict()];
  newly_ended_.push_back(job.summary.id());
  for (const pb::HostInfo& host : result->hosts()) host_errors_.erase(host.name());
  for (const pb::RunError& fault : result->errors()) host_errors_[fault.host()] = fault.message();
  jobs_.remove_if([&](const Job& other) { return &other == &job; });
  changed_.notify_all();
  start_what_can();
}

Queue::Job* Queue::job_with(const std::string& id) {
  const auto found =
      std::ranges::find_if(jobs_, [&](const Job& job) { return job.summary.id() == id; });
  return found == jobs_.end() ? nullptr : &*found;
}

pb::RunSummary Queue::cancel(const std::string& name, const std::string& who) {
  const std::string id = store_.find(name).summary.id();
  std::unique_lock lock(mutex_);
  // Until then, a run that looks queued may still have the process of an earlier service.
  Job* job = nullptr;
  while ((job = job_with(id)) != nullptr && !recovered_ && !stopping_)
    changed_.wait_for(lock, 20ms);
  if (job != nullptr && !job->stop.exchange(true)) {
    job->why_stopped = std::string(kCancelledBy) + who;
    log_event(fmt::format("run {}: {}", id, job->why_stopped));
    if (!std::exchange(job->begun, true)) {
      lock.unlock();
      close(*job);
    }
  }
  if (lock) lock.unlock();
  return state(id).run();
}

bool Queue::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (Job& job : jobs_) {
    if (job.begun && !job.stop.exchange(true))
      job.why_stopped = "the service was stopped during this run";
  }
  changed_.notify_all();
  const bool was_busy = carriers_ > 0;
  changed_.wait(lock, [&] { return carriers_ == 0; });
  return was_busy;
}

pb::RunState Queue::state_of(const Job& job) const {
  pb::RunState state;
  *state.mutable_run() = job.summary;
  if (job.seen.has_live()) *state.mutable_live() = job.seen.live();
  for (const Job& earlier : jobs_) {
    if (job.begun || &earlier == &job || state.waits_for_size() == kMostWaitsNamed) break;
    if (earlier.reservation.clashes_with(job.reservation))
      state.add_waits_for(earlier.summary.id());
  }
  return state;
}

pb::RunState Queue::state(const std::string& name, bool with_samples) {
  const std::scoped_lock lock(mutex_);
  pb::RunState state;
  const Job* job = job_with(name);
  if (job == nullptr) {
    *state.mutable_run() = store_.find(name).summary;
    job = job_with(state.run().id());
  }
  if (job == nullptr) {
    state.set_ended(true);
    state.set_unsaved_because(results_.why_unsaved(state.run().id()));
    return state;
  }
  state = state_of(*job);
  if (with_samples) *state.mutable_samples() = job->seen.samples();
  return state;
}

void Queue::await_end(const std::string& id, Nanos at_most) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, at_most, [&] { return job_with(id) == nullptr; });
}

pb::FleetState Queue::fleet() {
  const std::shared_ptr<const FleetSpec> site = site_.recent();
  pb::FleetState fleet;
  fleet.set_hosts_error(site_.error());
  const std::scoped_lock lock(mutex_);
  fleet.set_version(release_version());
  std::map<std::string, const Job*> holders;
  for (const Job& job : jobs_) {
    pb::RunState& state = *fleet.add_queue() = state_of(job);
    if (state.has_live()) state.mutable_live()->clear_hosts();
    if (!job.begun) continue;
    for (const std::string& host : job.reservation.hosts) holders.emplace(host, &job);
  }
  for (const HostSpec& host : site->hosts) {
    pb::FleetState::Host& shown = *fleet.add_hosts();
    shown.set_name(printable(host.name));
    for (const auto& [name, label] : host.labels)
      (*shown.mutable_labels())[printable(name)] = printable(label);
    if (host_errors_.contains(shown.name())) shown.set_error(host_errors_.at(shown.name()));
    if (!holders.contains(host.name)) continue;
    shown.set_run_id(holders.at(host.name)->summary.id());
    shown.set_owner(holders.at(host.name)->summary.owner());
  }
  return fleet;
}

std::set<std::string> Queue::held_hosts() {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> hosts;
  for (const Job& job : jobs_) {
    if (job.begun) hosts.insert(job.reservation.hosts.begin(), job.reservation.hosts.end());
  }
  return hosts;
}

std::optional<pb::RunSummary> Queue::run_of(const std::string& schedule) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      jobs_, [&](const Job& job) { return job.summary.schedule() == schedule; });
  return found == jobs_.end() ? std::nullopt : std::optional(found->summary);
}

std::optional<pb::Submission> Queue::submission_of(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const Job* job = job_with(id);
  return job == nullptr ? std::nullopt : std::optional(job->submission);
}

std::vector<std::string> Queue::take_ended() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(newly_ended_, {});
}

std::vector<pb::Event> Queue::take_events() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(new_events_, {});
}

std::map<std::string, uint64_t> Queue::ended() {
  const std::scoped_lock lock(mutex_);
  return ended_;
}

std::string Queue::series_path(const std::string& name) {
  return std::filesystem::path(store_.history().path_of(store_.find(name).file))
      .replace_extension("csv");
}

}  // namespace lockstep
