#include "agent/workloads/replay/replay_workload.h"

#include <google/protobuf/empty.pb.h>

#include "agent/probes/memory.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/replay/replay_copy.h"
#include "common/limits.h"

namespace lockstep {
namespace {

constexpr uint32_t kMostHandles = 100'000;

class ReplayWorkload final : public Workload {
 public:
  ReplayWorkload(pb::ReplayJob job, RunContext& context)
      : job_(std::move(job)), script_(KeptScript::of(context, job_.script())) {
    const pb::ScriptOutline& outline = job_.outline();
    if (job_.scratch().empty() || job_.workers() > kMaxThreads ||
        outline.handles() > kMostHandles || outline.strands_size() < 2 ||
        std::cmp_greater(outline.strands_size(), kMaxThreads + 1))
      throw unsound_order("this replay");
    double buffer_bytes = 0;
    for (const auto& strand : outline.strands())
      buffer_bytes += static_cast<double>(strand.buffer_bytes());
    require_memory(buffer_bytes * job_.workers(), "lower --threads");
    volume_ = open_volume(job_.target(), context);
    details_.resize(job_.workers());
  }

  size_t worker_count() const override { return details_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    auto copy =
        std::make_unique<ReplayCopy>(job_, script_, *volume_, worker, details_[worker.index()]);
    copy->start_threads();
    return copy;
  }

  std::vector<pb::Counter> read_counters() override { return volume_->read_counters(); }
  Gauges gauges() override { return volume_->gauges(); }

  void finish(pb::Record& record) override {
    pb::ReplayDetail all;
    for (const pb::ReplayDetail& own : details_) {
      all.set_thinking_ns(all.thinking_ns() + own.thinking_ns());
      all.set_latest_ns(std::max(all.latest_ns(), own.latest_ns()));
      all.set_is_cut_short(all.is_cut_short() || own.is_cut_short());
    }
    *record.mutable_detail() = pack(all);
    for (const pb::Lane& lane : record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        const uint64_t bytes = track.log_bytes().empty() ? 0 : *track.log_bytes().rbegin();
        if (lane.name() != "write") record.set_read_bytes(record.read_bytes() + bytes);
        if (lane.name() != "read") record.set_written_bytes(record.written_bytes() + bytes);
      }
    }
  }

 private:
  const pb::ReplayJob job_;
  const KeptScript& script_;
  std::unique_ptr<Volume> volume_;
  std::vector<pb::ReplayDetail> details_;
};

google::protobuf::Empty keep_script_part(const pb::ScriptPart& part, RunContext& context) {
  KeptScript::of(context, part.script()).add(part);
  return {};
}

}  // namespace

Handlers replay_handlers() {
  return {job_handler<pb::ReplayJob, ReplayWorkload>(), query_handler(keep_script_part)};
}

}  // namespace lockstep
