#include "controller/frontends/iozone/plan.h"

#include <fmt/format.h>

#include <memory>
#include <thread>

#include "controller/analysis/measure.h"
#include "controller/frontends/iozone/asides.h"
#include "controller/frontends/iozone/figures.h"
#include "controller/frontends/iozone/jobs.h"
#include "controller/frontends/iozone/latency_files.h"
#include "controller/frontends/iozone/test_files.h"
#include "controller/storage/disk_findings.h"
#include "controller/storage/file_jobs.h"
#include "controller/storage/remount.h"
#include "controller/storage/second_look.h"

namespace lockstep::iozone {
namespace {

void pause_for(Session& session, Nanos span) {
  const Instant end = monotonic_now() + span;
  for (Instant now = monotonic_now(); now < end; now = monotonic_now()) {
    // A query that does nothing renews the agents' leases, and notices an interrupt.
    session.ask("pausing", session.live_hosts(), pb::RemoveFiles());
    std::this_thread::sleep_for(std::min<Nanos>(end - now, 200ms));
  }
}

// What the steps of one plan share.
class GridRun {
 public:
  GridRun(const Request& request, Milestones milestones)
      : request_(request), milestones_(std::move(milestones)), latency_files_(request) {}

  void preflight(Session& session) {
    latency_files_.check();
    TestFiles files(session, request_, most_workers(request_));
    uint64_t largest_bytes = 0;
    for (const Cell& cell : grid(request_)) {
      largest_bytes =
          std::max(largest_bytes, cell.file_kib / cell.record_kib * cell.record_kib * kKiB);
    }
    files.check(largest_bytes);
    targets_ = files.survey();
    if (changes_files(request_)) files.require_room(targets_, largest_bytes);
    if (request_.has("U")) check_remount(session, mount());
  }

  void run(Session& session, const Cell& cell, bool last) {
    TestFiles files(session, request_, cell.workers);
    files.claim();
    milestones_.cell_begun(cell);
    for (const Pass* pass : selected_passes(request_)) {
      if (!is_skipped(request_, *pass)) run_pass(session, files, *pass, cell);
    }
    const bool keep = request_.has("w") || request_.has("+E");
    if (!keep && !needs_kept_file(request_)) files.remove();
    // Files from an earlier run serve every cell.
    if (!keep && needs_kept_file(request_) && last) {
      TestFiles(session, request_, most_workers(request_)).remove();
    }
    milestones_.cell_done(cell);
  }

 private:
  HostTargets mount() const { return {{0, request_.mount_point}}; }

  void run_pass(Session& session, TestFiles& files, const Pass& pass, const Cell& cell) {
    if (std::exchange(begun_, true)) pause_for(session, std::chrono::seconds(request_.pause_s));
    if (request_.has("U")) remount_targets(session, mount());
    const pb::FileJob job = job_of(request_, pass, cell);
    const Group phase = phase_of(session, files, job, pass, cell);
    const GroupRecord record = session.run(phase);

    pb::Measurement measurement =
        measure(phase, record, {.overall_headline = has_buffered_writes(job)});
    // The counters cannot be split between test 8's readers and writers.
    measurement.set_source("unproven");
    if (pass.access != pb::FileJob::MIXED) {
      judge_disk(measurement, record, job, targets_, std::nullopt, {.second_look = [&] {
                   return look_again_at_files(session, phase, measurement, targets_);
                 }});
    }
    reword_findings(measurement);
    read_details(files, record, pass, cell, measurement);
    if (request_.has("+z")) latency_files_.add_histogram(pass, cell, measurement);
    milestones_.pass_done(pass, cell, measurement);
    session.publish(std::move(measurement));
  }

  Group phase_of(const Session& session, TestFiles& files, const pb::FileJob& job, const Pass& pass,
                 const Cell& cell) {
    std::map<size_t, pb::FileJob> jobs;
    for (size_t worker = 0; worker < cell.workers; ++worker) {
      const bool only_read =
          pass.access == pb::FileJob::MIXED && reads_in_mix(request_, worker, cell.workers);
      pb::FileJob& hosts_job = jobs.try_emplace(files.places()[worker].host, job).first->second;
      *hosts_job.mutable_files()->add_list() = files.enter(worker, job, only_read);
    }
    Group phase{.test = test_name(pass),
                .params = params_of(cell),
                .stonewall = stonewalls(request_, pass)};
    add_file_jobs(phase, session, std::move(jobs));
    return phase;
  }

  void read_details(const TestFiles& files, const GroupRecord& record, const Pass& pass,
                    const Cell& cell, pb::Measurement& measurement) {
    Nanos settle{0};
    for (const HostRecord& host : record.hosts) {
      const auto detail = unpack<pb::DiskDetail>(host.record.detail());
      settle = std::max(settle, Nanos(detail.settle_ns()));
      int next = 0;
      for (size_t worker = 0; worker < cell.workers && next < detail.traces_size(); ++worker) {
        if (files.places()[worker].host != host.host) continue;
        latency_files_.add_trace(pass, cell, worker, detail.traces(next++));
      }
    }
    const double timed_s = measurement.bytes() / measurement.rates().overall();
    (*measurement.mutable_evidence())[kUntilSettled] = timed_s + to_seconds(settle);
  }

  const Request& request_;
  Milestones milestones_;
  LatencyFiles latency_files_;
  TargetSurvey targets_;
  bool begun_ = false;
};

}  // namespace

Plan plan_of(const Request& request, Milestones milestones) {
  const auto run = std::make_shared<GridRun>(request, std::move(milestones));
  const std::vector<Cell> cells = grid(request);
  Plan plan;
  for (const Cell& cell : cells) {
    Step& step = plan.emplace_back();
    step.params = params_of(cell);
    step.space_bytes =
        static_cast<double>(cell.file_kib * kKiB) * static_cast<double>(cell.workers);
    for (const Pass* pass : selected_passes(request)) {
      if (!is_skipped(request, *pass)) step.tests.push_back({test_name(*pass)});
    }
    step.run = [run, cell, last = cell == cells.back()](Session& session) {
      run->run(session, cell, last);
    };
  }
  plan.front().preflight = [run](Session& session) { run->preflight(session); };
  return plan;
}

}  // namespace lockstep::iozone
