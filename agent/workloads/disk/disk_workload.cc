#include "agent/workloads/disk/disk_workload.h"

#include <unistd.h>

#include <algorithm>

#include "agent/core/own_descriptors.h"
#include "agent/core/placement.h"
#include "agent/probes/disk_activity.h"
#include "agent/probes/drop_caches.h"
#include "agent/probes/memory.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/disk/disk_task.h"
#include "agent/workloads/disk/priorities.h"
#include "common/engines.h"
#include "common/file_job.h"
#include "common/limits.h"

namespace lockstep {
namespace {

using Job = pb::FileJob;

// Keeps a record within a few MiB.
constexpr uint64_t kMaxTracedOperations = 1 << 18;

bool has_known_enums(const pb::FileJob& job) {
  return Job::Access_IsValid(job.source().access()) &&
         Job::Pattern_IsValid(job.source().pattern()) && Job::Lock_IsValid(job.files().lock()) &&
         Job::SyncOpen_IsValid(job.durability().sync_open()) &&
         Job::Msync_IsValid(job.durability().msync());
}

bool has_sound_files(const pb::FileJob& job) {
  const pb::FileJob::Files& files = job.files();
  const uint64_t block = job.source().block();
  return files.per_worker() <= kMaxFilesPerWorker &&
         files.list_size() % files_per_worker(job) == 0 && worker_count(job) <= kMaxThreads &&
         block >= 1 && block <= kMaxBlockBytes && files.size() >= block &&
         files.size() <= kMaxFileBytes &&
         (files.step() == 0 ||
          (files.step() >= block && files.size() / block <= INT64_MAX / 2 / files.step()));
}

bool has_sound_parts(const pb::FileJob& job) {
  const auto& sizes = job.files().sizes();
  const auto fits = [&](uint64_t size) { return size > 0 && size <= job.files().size(); };
  const auto is_span = [](int64_t ns) { return ns >= 0 && Nanos(ns) <= 30 * 24h; };
  const uint64_t read_backs = job.source().walk().read_back_ops_size();
  const bool may_take_turns =
      job.source().has_walk() && job.files().lock() == pb::FileJob::NO_LOCK &&
      job.source().access() != pb::FileJob::COPY && !job.files().complete() &&
      !(job.data().verify() && changes_files(job));
  return job.files().most_open() <= (may_take_turns ? kMaxFilesPerWorker : 0) &&
         (sizes.empty() || sizes.size() == job.files().list_size()) &&
         std::ranges::all_of(sizes, fits) && (read_backs == 0 || read_backs == worker_count(job)) &&
         is_span(job.timing().delay_ns()) && is_span(job.timing().ramp_ns()) &&
         job.data().pattern().size() <= kMaxPatternBytes;
}

// Leaves, of what the job lists for every worker, this one's.
void narrow_to_worker(pb::FileJob& job, size_t worker) {
  if (auto& sizes = *job.mutable_files()->mutable_sizes(); !sizes.empty()) {
    const auto count = static_cast<int>(files_per_worker(job));
    sizes.erase(sizes.begin(), sizes.begin() + (worker * count));
    sizes.Truncate(count);
    if (!job.engine().direct() || !job.source().has_walk()) {
      job.mutable_files()->set_size(std::ranges::max(sizes));
    }
  }
  if (job.source().walk().read_back_ops().empty()) return;
  pb::Walk& walk = *job.mutable_source()->mutable_walk();
  job.mutable_source()->set_most_ops(walk.read_back_ops(static_cast<int>(worker)));
  if (job.source().most_ops() > 0) return;
  // It wrote nothing, and a walk of reads gives nothing to read back.
  walk.set_read_share(1);
  walk.set_passes(1);
  walk.set_pass_ops(1);
}

// The controller explains these limits to users; this guards against any other caller.
void validate(const pb::FileJob& job) {
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  const uint32_t depth = job.engine().depth();
  const bool may_queue = job.extras().disturb_every() == 0 &&
                         (files_per_worker(job) == 1 || engine.queues_across_files);
  const bool sound = has_known_enums(job) && has_sound_files(job) && has_sound_parts(job) &&
                     depth >= 1 && depth <= (may_queue ? kMaxDepth : 1) &&
                     job.source().read_percent() <= 100 &&
                     job.extras().trace_operations() * worker_count(job) <= kMaxTracedOperations;
  if (!sound) throw unsound_order("this disk job");
  require_memory(worker_memory_bytes(job) * static_cast<double>(worker_count(job)),
                 "lower --block, --depth or --threads");
}

class DiskWorkload final : public Workload {
 public:
  DiskWorkload(pb::FileJob job, RunContext& context) : job_(std::move(job)) {
    validate(job_);
    outcomes_.resize(lockstep::worker_count(job_));
    files_.assign(job_.files().list().begin(), job_.files().list().end());
    job_.mutable_files()->clear_list();
    for (const pb::DiskFile& file : files_) {
      std::unique_ptr<Volume>& volume = volumes_[file.target()];
      if (!volume) volume = open_volume(file.target(), context);
    }
    std::ranges::for_each(job_.placement().cpus(), require_cpu);
    std::ranges::for_each(job_.placement().cpu_set(), require_cpu);
    std::ranges::for_each(job_.placement().numa_nodes(), require_numa_node);
    if (job_.files().drop_caches()) drop_system_caches();
  }

  size_t worker_count() const override { return outcomes_.size(); }
  Nanos delay() const override { return Nanos(job_.timing().delay_ns()); }
  Nanos ramp() const override { return Nanos(job_.timing().ramp_ns()); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    const auto index = static_cast<int>(worker.index());
    const pb::FileJob::Placement& places = job_.placement();
    if (!places.cpu_set().empty()) bind_to_cpus({places.cpu_set().begin(), places.cpu_set().end()});
    if (!places.cpus().empty()) bind_to_cpu(places.cpus(index % places.cpus_size()));
    if (!places.numa_nodes().empty()) {
      bind_to_numa_node(places.numa_nodes(index % places.numa_nodes_size()));
    }
    set_thread_priorities(places.nice(), places.io_priority());
    // Only an engine that makes a system call on this thread for each operation gains by it.
    if (engine_abilities(job_.engine().name()).plain_calls) take_own_descriptor_table();
    const size_t count = files_per_worker(job_);
    const auto files = std::span(files_).subspan(worker.index() * count, count);
    pb::FileJob job = job_;
    narrow_to_worker(job, worker.index());
    if (files[0].only_read()) job.mutable_source()->set_access(pb::FileJob::READ);
    return std::make_unique<DiskTask>(
        std::move(job), files,
        [this](const pb::DiskFile& file) -> Volume& { return *volumes_.at(file.target()); }, worker,
        outcomes_.size(), outcomes_[worker.index()]);
  }

  std::vector<pb::Counter> read_counters() override {
    // Two targets on one device show the same counter.
    std::map<std::pair<std::string, std::string>, pb::Counter> distinct;
    for (const auto& [target, volume] : volumes_) {
      for (const pb::Counter& counter : volume->read_counters()) {
        distinct[{counter.name(), counter.scope()}] = counter;
      }
    }
    std::vector<pb::Counter> counters;
    if (job_.has_each_worker() && !files_.empty()) {
      counters = read_disk_activity(first_device());
      std::ranges::move(read_machine_idleness(), std::back_inserter(counters));
    }
    for (const auto& [key, counter] : distinct) counters.push_back(counter);
    return counters;
  }

  // With several targets, no one of them speaks for the figure.
  Gauges gauges() override {
    return volumes_.size() == 1 ? volumes_.begin()->second->gauges() : Gauges();
  }

  void finish(pb::Record& record) override {
    pb::DiskDetail detail;
    for (size_t place = 0; place < files_.size(); ++place) {
      detail.add_generations(files_[place].generation() +
                             outcomes_[place / files_per_worker(job_)].passes_written);
    }
    for (const DiskOutcome& outcome : outcomes_) {
      record.set_read_bytes(record.read_bytes() + outcome.read_bytes);
      record.set_written_bytes(record.written_bytes() + outcome.written_bytes);
      detail.set_settle_ns(std::max(detail.settle_ns(), outcome.settle.count()));
      if (outcome.reading_back > 0ns) {
        (*record.mutable_method())["read_back"] = "between passes";
        *record.add_counters() = make_counter("reading_back_s", to_seconds(outcome.reading_back));
      }
      if (job_.extras().trace_operations() > 0) *detail.add_traces() = outcome.trace;
      if (job_.has_each_worker()) *detail.add_accounts() = outcome.account;
      for (const auto& [name, how] : outcome.method) (*record.mutable_method())[name] = how;
    }
    if (job_.has_each_worker() && !files_.empty() && !disk_name(first_device()).empty()) {
      (*record.mutable_method())["disk"] = disk_name(first_device());
    }
    for (const auto& [target, volume] : volumes_) volume->describe(record);
    *record.mutable_detail() = pack(detail);
  }

 private:
  dev_t first_device() const { return volumes_.at(files_[0].target())->device(); }

  // Without its list of files, since each worker has a copy.
  pb::FileJob job_;
  std::vector<pb::DiskFile> files_;
  std::map<std::string, std::unique_ptr<Volume>> volumes_;
  std::vector<DiskOutcome> outcomes_;
};

}  // namespace

Handlers disk_handlers() { return {job_handler<pb::FileJob, DiskWorkload>()}; }

}  // namespace lockstep
