#include "agent/workloads/files/tree_workload.h"

#include <unistd.h>

#include <algorithm>

#include "agent/core/own_descriptors.h"
#include "agent/core/shared_headway.h"
#include "agent/probes/drop_caches.h"
#include "agent/probes/memory.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/files/existing_files.h"
#include "agent/workloads/files/tree_queries.h"
#include "agent/workloads/files/tree_task.h"
#include "common/limits.h"
#include "common/operation_kind.h"

namespace lockstep {
namespace {

using pb::TreeJob;

bool has_sound_stock(const TreeJob& job) {
  const pb::TreeStock& stock = job.stock();
  const auto is_sound = [](const pb::TreeStock::Share& share) {
    return share.files() <= kMaxTreeFiles && share.made() <= share.files();
  };
  return !job.scratch().empty() && !stock.sizes().empty() && !stock.shares().empty() &&
         std::cmp_less_equal(stock.shares_size(), kMaxThreads) &&
         std::ranges::all_of(stock.shares(), is_sound) &&
         (job.operation() != TreeJob::WRITE || std::cmp_equal(stock.shares_size(), job.workers()));
}

bool has_sound_weights(const TreeJob& job) {
  using enum OperationKind;
  const auto weight = [&](OperationKind kind) { return job.weights(static_cast<int>(kind)); };
  return std::cmp_equal(job.weights_size(), kMixedKinds) && weight(kUnlink) <= weight(kCreate) &&
         weight(kRmdir) <= weight(kMkdir);
}

bool has_sound_training(const TreeJob::Training& training) {
  return training.samples_per_step() > 0 && training.samples_per_file() > 0 &&
         training.samples_per_file() <= UINT32_MAX && training.step_ns() > 0 &&
         Nanos(training.step_ns()) <= 1h && training.steps_ahead() > 1 &&
         training.steps_ahead() <= kMiB;
}

// The controller explains these limits to users; this guards against any other caller.
void validate_tree_job(const TreeJob& job) {
  const bool only_reads = job.operation() != TreeJob::WRITE && job.operation() != TreeJob::DELETE &&
                          job.operation() != TreeJob::MIX;
  const bool sound = TreeJob::Operation_IsValid(job.operation()) && job.workers() >= 1 &&
                     job.workers() <= kMaxThreads && job.block() >= 1 &&
                     job.block() <= kMaxBlockBytes &&
                     (job.has_existing() ? only_reads && !job.verify() : has_sound_stock(job)) &&
                     (job.operation() != TreeJob::MIX || has_sound_weights(job)) &&
                     (job.operation() != TreeJob::TRAIN || has_sound_training(job.training()));
  if (!sound) throw unsound_order("this files job");
  require_memory(static_cast<double>(FileHand::buffer_bytes(job)) * job.workers(),
                 "lower --block or --threads");
}

class TreeWorkload final : public Workload {
 public:
  TreeWorkload(TreeJob request, RunContext& context) : work_{.job = std::move(request)} {
    const TreeJob& job = work_.job;
    validate_tree_job(job);
    work_.volume = open_volume(job.target(), context);
    context.state<SharedHeadway>().expect(job.target(), FileHand::buffer_bytes(job) * job.workers(),
                                          job.direct());
    if (job.has_existing()) {
      work_.files = existing_files(job.existing(), context);
    } else {
      work_.files = work_.stock = std::make_shared<StockFiles>(job.stock());
    }
    if (work_.files->count() == 0)
      throw bad_input("there are no files to work on; make some first");
    if (job.operation() == TreeJob::TRAIN) work_.feed.emplace(job.training());
    work_.outcomes.resize(job.workers());
    if (job.drop_caches()) drop_system_caches();
  }

  size_t worker_count() const override { return work_.outcomes.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    take_own_descriptor_table();
    switch (work_.job.operation()) {
      case TreeJob::WRITE:
        return make_write_task(work_, worker);
      case TreeJob::READ:
      case TreeJob::TRAIN:
        return make_read_task(work_, worker);
      case TreeJob::MIX:
        return make_mix_task(work_, worker);
      default:
        return make_visit_task(work_, worker);
    }
  }

  std::vector<pb::Counter> read_counters() override { return work_.volume->read_counters(); }

  Gauges gauges() override { return work_.volume->gauges(); }

  void finish(pb::Record& record) override {
    pb::TreeDetail detail;
    pb::TreeSkips& skips = *detail.mutable_skips();
    Instant started_at = Instant::max();
    Instant ended_at;
    for (const TreeWork::Outcome& outcome : work_.outcomes) {
      record.set_read_bytes(record.read_bytes() + outcome.read_bytes);
      record.set_written_bytes(record.written_bytes() + outcome.written_bytes);
      detail.add_files(outcome.files);
      skips.set_special(skips.special() + outcome.skips.special());
      skips.set_unreadable(skips.unreadable() + outcome.skips.unreadable());
      skips.set_gone(skips.gone() + outcome.skips.gone());
      started_at = std::min(started_at, outcome.started_at);
      ended_at = std::max(ended_at, outcome.ended_at);
    }
    if (work_.feed) work_.feed->account(started_at, ended_at, detail);
    work_.volume->describe(record);
    *record.mutable_detail() = pack(detail);
  }

 private:
  TreeWork work_;
};

}  // namespace

Handlers tree_handlers() {
  Handlers handlers = tree_query_handlers();
  handlers.push_back(job_handler<TreeJob, TreeWorkload>());
  return handlers;
}

}  // namespace lockstep
