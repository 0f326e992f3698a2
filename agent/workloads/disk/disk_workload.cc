#include "agent/workloads/disk/disk_workload.h"

#include <unistd.h>

#include <algorithm>

#include "agent/core/placement.h"
#include "agent/probes/drop_caches.h"
#include "agent/probes/memory.h"
#include "agent/targets/open_volume.h"
#include "agent/workloads/disk/disk_task.h"
#include "common/engines.h"
#include "common/file_job.h"
#include "common/limits.h"

namespace lockstep {
namespace {

// Keeps a record within a few MiB.
constexpr uint64_t kMaxTracedOperations = 1 << 18;

bool has_known_enums(const pb::FileJob& job) {
  using Job = pb::FileJob;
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

// The controller explains these limits to users; this guards against any other caller.
void validate(const pb::FileJob& job) {
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  const uint32_t depth = job.engine().depth();
  const bool may_queue = job.asides().disturb_every() == 0 &&
                         (files_per_worker(job) == 1 || engine.queues_across_files);
  const bool sound = has_known_enums(job) && has_sound_files(job) && depth >= 1 &&
                     depth <= (may_queue ? kMaxDepth : 1) && job.source().read_percent() <= 100 &&
                     job.asides().trace_operations() * worker_count(job) <= kMaxTracedOperations;
  if (!sound) throw bad_input("the disk job is outside this agent's limits; see file_job.proto");
  require_memory(worker_memory_bytes(job) * static_cast<double>(worker_count(job)),
                 "lower --block, --depth or --threads");
}

// While threads share a table of descriptors, every call counts a reference to its file, which is
// 6% of a small cached read. What this thread opens from now on is for it alone.
void take_own_descriptor_table() {
  // Closes nothing. Containers often forbid unshare(), and an old kernel may refuse this too.
  ::close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE);
}

class DiskWorkload final : public Workload {
 public:
  DiskWorkload(const pb::DiskJob& job, RunContext& context)
      : DiskWorkload(from_disk_job(job), context) {}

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
    std::ranges::for_each(job_.placement().numa_nodes(), require_numa_node);
    if (job_.files().drop_caches()) drop_system_caches();
  }

  size_t worker_count() const override { return outcomes_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    const auto index = static_cast<int>(worker.index());
    const pb::FileJob::Placement& places = job_.placement();
    if (!places.cpus().empty()) bind_to_cpu(places.cpus(index % places.cpus_size()));
    if (!places.numa_nodes().empty()) {
      bind_to_numa_node(places.numa_nodes(index % places.numa_nodes_size()));
    }
    // The others make their calls on other threads, or make few.
    if (engine_abilities(job_.engine().name()).plain_calls) take_own_descriptor_table();
    const size_t count = files_per_worker(job_);
    const auto files = std::span(files_).subspan(worker.index() * count, count);
    pb::FileJob job = job_;
    if (files[0].only_read()) job.mutable_source()->set_access(pb::FileJob::READ);
    return std::make_unique<DiskTask>(
        std::move(job), files,
        [this](const pb::DiskFile& file) -> Volume& { return *volumes_.at(file.target()); }, worker,
        outcomes_[worker.index()]);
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
    counters.reserve(distinct.size());
    for (const auto& [key, counter] : distinct) counters.push_back(counter);
    return counters;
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
      if (job_.asides().trace_operations() > 0) *detail.add_traces() = outcome.trace;
      for (const auto& [name, how] : outcome.method) (*record.mutable_method())[name] = how;
    }
    *record.mutable_detail() = pack(detail);
  }

 private:
  // Without its list of files, since each worker has a copy.
  pb::FileJob job_;
  std::vector<pb::DiskFile> files_;
  std::map<std::string, std::unique_ptr<Volume>> volumes_;
  std::vector<DiskOutcome> outcomes_;
};

}  // namespace

Handlers disk_handlers() {
  return {job_handler<pb::FileJob, DiskWorkload>(), job_handler<pb::DiskJob, DiskWorkload>()};
}

}  // namespace lockstep
