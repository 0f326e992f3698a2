#include "controller/storage/file_jobs.h"

#include <algorithm>

#include "common/file_job.h"

namespace lockstep {

void add_file_jobs(Group& group, const Session& session, FileJobs jobs) {
  const std::vector<size_t> live = session.live_hosts();
  uint64_t workers = 0;
  for (auto& [host, job] : jobs) {
    if (job.pace().all_workers() > 0) job.mutable_pace()->set_first_worker(workers);
    if (std::ranges::binary_search(live, host)) workers += worker_count(job);
    group.jobs.push_back({host, pack(job)});
  }
}

}  // namespace lockstep
