#include "controller/storage/second_look.h"

#include <algorithm>

#include "controller/analysis/figure_facts.h"
#include "controller/storage/file_jobs.h"
#include "controller/storage/server_cache.h"

namespace lockstep {
namespace {

// Of what a worker read, so that warming the server with it takes little of the run.
constexpr double kShareReadAgain = 1.0 / 64;
constexpr uint64_t kMostReadAgain = 16 * kMiB;

pb::FileJob reread_of(const pb::FileJob& job, double worker_bytes) {
  pb::FileJob again;
  *again.mutable_engine() = job.engine();
  *again.mutable_placement() = job.placement();
  pb::FileJob::Source& source = *again.mutable_source();
  source.set_pattern(job.source().pattern() == pb::FileJob::RANDOM ? pb::FileJob::RANDOM
                                                                   : pb::FileJob::SEQUENTIAL);
  source.set_block(job.source().block());
  *source.mutable_sizes() = job.source().sizes();
  pb::FileJob::Files& files = *again.mutable_files();
  for (int i = 0; i < job.files().list_size(); i += static_cast<int>(files_per_worker(job))) {
    *files.add_list() = job.files().list(i);
  }
  // Without eviction, only direct reads get past this client's cache and leave it as it was.
  files.set_evict(job.files().evict());
  if (!files.evict()) again.mutable_engine()->set_direct(true);
  // Readahead needs some room to get going.
  const uint64_t least =
      std::max(source.block() * job.engine().depth(), again.engine().direct() ? kMiB : 4 * kMiB);
  const uint64_t part = std::max(
      least, std::min(static_cast<uint64_t>(worker_bytes * kShareReadAgain), kMostReadAgain));
  files.set_size(std::min(part, job.files().size()) / source.block() * source.block());
  return again;
}

bool can_pass_the_cache(const pb::FileJob& job, const pb::TargetFacts& target) {
  if (job.files().evict() || job.engine().direct() || target.file_system() == "libnfs") return true;
  return target.direct_block() == 1 && !engine_abilities(job.engine().name()).always_cached;
}

}  // namespace

SecondLook look_again_at_files(Session& session, const Group& group, const pb::Measurement& figure,
                               const TargetSurvey& targets) {
  const double workers = workers_of(figure);
  LookPlan plan{.reread = {.test = group.test}};
  FileJobs jobs;
  for (const size_t host : session.live_hosts()) {
    const auto given = std::ranges::find(group.jobs, host, &Assignment::host);
    if (given == group.jobs.end()) continue;
    const auto job = unpack<pb::FileJob>(given->request);
    const auto target = targets.facts.find(host);
    if (target == targets.facts.end() || !can_pass_the_cache(job, target->second)) return {};
    jobs[host] = reread_of(job, figure.bytes() / workers);
    if (plan.sample || job.files().size() < kMiB || job.files().list().empty()) continue;
    pb::ProbePath& sample = plan.sample.emplace(host, pb::ProbePath()).second;
    *sample.mutable_file() = job.files().list(0);
    sample.set_size(job.files().size());
  }
  add_file_jobs(plan.reread, session, std::move(jobs));
  return look_again(session, figure, std::move(plan));
}

}  // namespace lockstep
