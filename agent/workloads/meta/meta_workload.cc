#include "agent/workloads/meta/meta_workload.h"

#include <cmath>

#include "agent/probes/memory.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/meta/meta_task.h"
#include "common/limits.h"
#include "common/meta_operations.h"

namespace lockstep {
namespace {

// The controller explains these limits to users; this guards against any other caller.
void validate_meta_job(const pb::MetaJob& job) {
  bool sound = !job.scratch().empty() && static_cast<uint64_t>(job.workers_size()) <= kMaxThreads &&
               job.content_bytes() <= kMaxMetaContentBytes &&
               pb::MetaJob::Operation_IsValid(job.operation());
  for (const pb::MetaWorker& worker : job.workers()) {
    require_plain_name(worker.directory());
    sound = sound && worker.directory().starts_with(kOwnPrefix) && worker.entries() >= 1 &&
            worker.entries() <= kMaxMetaEntries;
  }
  if (!sound) throw unsound_order("this metadata job");
  require_memory(static_cast<double>(job.content_bytes()) * job.workers_size(),
                 "lower --size or --threads");
}

class MetaWorkload final : public Workload {
 public:
  MetaWorkload(pb::MetaJob job, RunContext& context) : job_(std::move(job)) {
    validate_meta_job(job_);
    volume_ = open_volume(job_.target(), context);
    entries_.resize(job_.workers_size());
  }

  size_t worker_count() const override { return entries_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    return std::make_unique<MetaTask>(job_, *volume_, worker, entries_[worker.index()]);
  }

  std::vector<pb::Counter> read_counters() override { return volume_->read_counters(); }

  Gauges gauges() override { return volume_->gauges(); }

  void finish(pb::Record& record) override {
    pb::MetaDetail detail;
    detail.mutable_entries()->Add(entries_.begin(), entries_.end());
    *record.mutable_detail() = pack(detail);
    uint64_t bytes = 0;
    for (const pb::Lane& lane : record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        if (!track.log_bytes().empty()) bytes += *track.log_bytes().rbegin();
      }
    }
    if (only_looks(job_.operation())) {
      record.set_read_bytes(bytes);
    } else {
      record.set_written_bytes(bytes);
    }
  }

 private:
  const pb::MetaJob job_;
  std::unique_ptr<Volume> volume_;
  std::vector<uint64_t> entries_;
};

}  // namespace

Handlers meta_handlers() { return {job_handler<pb::MetaJob, MetaWorkload>()}; }

}  // namespace lockstep
