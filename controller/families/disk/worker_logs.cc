#include "controller/families/disk/worker_logs.h"
#include "common/histogram.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

void copy_log(const pb::WorkerAccount::Log& from, pb::WorkerLog& to) {
  for (const pb::Histogram& step : from.histograms()) copy_buckets(step, *to.add_histograms());
  for (const uint64_t ns : from.end_ns()) to.add_end_s(static_cast<double>(ns) / 1e9);
  to.mutable_ops()->Add(from.ops().begin(), from.ops().end());
  to.mutable_bytes()->Add(from.bytes().begin(), from.bytes().end());
  to.mutable_max_ns()->Add(from.max_ns().begin(), from.max_ns().end());
  to.mutable_offsets()->Add(from.offsets().begin(), from.offsets().end());
  for (int i = 0; i < std::min(from.sum_ns_size(), from.ops_size()); ++i) {
    const uint64_t whole_ns = from.sum_ns(i) / std::max<uint64_t>(from.ops(i), 1);
    to.add_mean_ns(static_cast<double>(whole_ns));
  }
}

void copy_lane(const pb::WorkerAccount::Lane& lane, pb::WorkerFigure& worker) {
  if (lane.has_steps()) copy_log(lane.steps(), *worker.mutable_steps());
  if (lane.has_operations()) copy_log(lane.operations(), *worker.mutable_operations());
  if (lane.has_latencies()) copy_log(lane.latencies(), *worker.mutable_latencies());
  Histogram latency;
  latency.merge(lane.latency());
  if (latency.count() == 0) return;
  *worker.mutable_latency_ns() = summarise_latency(latency);
  copy_buckets(latency.to_proto(), *worker.mutable_latency_histogram());
}

}  // namespace

void add_worker_accounts(pb::Measurement& figure, const GroupRecord& record, const pb::FileJob& job,
                         const std::string& lane) {
  if (!job.has_each_worker()) return;
  bool too_many = false;
  for (int host = 0; host < figure.hosts_size(); ++host) {
    auto& workers = *figure.mutable_hosts(host)->mutable_workers();
    if (workers.empty()) continue;
    const auto detail = unpack<pb::DiskDetail>(record.hosts.at(host).record.detail());
    for (int i = 0; i < std::min(workers.size(), detail.accounts_size()); ++i) {
      const pb::WorkerAccount& account = detail.accounts(i);
      workers[i].mutable_evidence()->insert(account.usage().begin(), account.usage().end());
      for (const pb::WorkerAccount::Lane& own : account.lanes()) {
        if (own.name() != lane) continue;
        copy_lane(own, workers[i]);
        too_many |= job.each_worker().trace() && own.has_steps() && !own.has_operations();
      }
    }
  }
  if (too_many) figure.add_notes("there were too many operations to list each, so logs have steps");
}

}  // namespace lockstep
