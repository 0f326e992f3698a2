#include "agent/workloads/disk/disk_workload.h"

#include <unistd.h>

#include <cmath>

#include "agent/core/placement.h"
#include "agent/probes/drop_caches.h"
#include "agent/probes/memory.h"
#include "agent/targets/open_volume.h"
#include "agent/workloads/disk/disk_task.h"
#include "common/limits.h"

namespace lockstep {
namespace {

// Keeps a record within a few MiB.
constexpr uint64_t kMaxTracedOperations = 1 << 18;

// The controller explains these limits to users; this guards against any other caller.
void validate(const pb::DiskJob& job) {
  const bool sound =
      static_cast<uint64_t>(job.files_size()) <= kMaxThreads && job.block() >= 1 &&
      job.block() <= kMaxBlockBytes && job.size() >= job.block() && job.size() <= kMaxFileBytes &&
      job.depth() >= 1 && job.depth() <= kMaxDepth && std::isfinite(job.ops_per_s()) &&
      pb::DiskJob::Access_IsValid(job.access()) && pb::DiskJob::Pattern_IsValid(job.pattern()) &&
      pb::DiskJob::Lock_IsValid(job.lock()) && pb::DiskJob::SyncOpen_IsValid(job.sync_open()) &&
      pb::DiskJob::Msync_IsValid(job.msync()) && (job.disturb_every() == 0 || job.depth() == 1) &&
      uint64_t{job.trace_operations()} * job.files_size() <= kMaxTracedOperations;
  if (!sound) throw bad_input("the disk job is outside this agent's limits; see disk.proto");
  require_memory(static_cast<double>(DiskTask::buffer_bytes(job)) * job.files_size(),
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
  DiskWorkload(pb::DiskJob job, RunContext& context) : job_(std::move(job)) {
    validate(job_);
    outcomes_.resize(job_.files_size());
    reading_job_.set_access(pb::DiskJob::READ);
    for (const pb::DiskFile& file : job_.files()) {
      std::unique_ptr<Volume>& volume = volumes_[file.target()];
      if (!volume) volume = open_volume(file.target(), context);
    }
    std::ranges::for_each(job_.cpus(), require_cpu);
    std::ranges::for_each(job_.numa_nodes(), require_numa_node);
    if (job_.drop_caches()) drop_system_caches();
  }

  size_t worker_count() const override { return outcomes_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    const auto index = static_cast<int>(worker.index());
    if (!job_.cpus().empty()) bind_to_cpu(job_.cpus(index % job_.cpus_size()));
    if (!job_.numa_nodes().empty()) {
      bind_to_numa_node(job_.numa_nodes(index % job_.numa_nodes_size()));
    }
    // The others make their calls on other threads, or make few.
    if (job_.engine() == "psync" || job_.engine() == "sync" || job_.engine() == "vector") {
      take_own_descriptor_table();
    }
    const pb::DiskFile& file = job_.files(index);
    return std::make_unique<DiskTask>(file.only_read() ? reading_job_ : job_,
                                      *volumes_.at(file.target()), worker,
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
    for (const DiskOutcome& outcome : outcomes_) {
      detail.add_generations(outcome.generation);
      detail.set_settle_ns(std::max(detail.settle_ns(), outcome.settle.count()));
      if (job_.trace_operations() > 0) *detail.add_traces() = outcome.trace;
      for (const auto& [name, how] : outcome.method) (*record.mutable_method())[name] = how;
    }
    *record.mutable_detail() = pack(detail);
  }

 private:
  const pb::DiskJob job_;
  // For the workers whose files are only_read.
  pb::DiskJob reading_job_ = job_;
  std::map<std::string, std::unique_ptr<Volume>> volumes_;
  std::vector<DiskOutcome> outcomes_;
};

}  // namespace

Handlers disk_handlers() { return {job_handler<pb::DiskJob, DiskWorkload>()}; }

}  // namespace lockstep
