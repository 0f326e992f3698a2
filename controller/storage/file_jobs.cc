#include "controller/storage/file_jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/file_job.h"
#include "common/version.h"

namespace lockstep {
namespace {

std::optional<size_t> first_old_agent(const Session& session, const std::vector<size_t>& hosts) {
  const std::string wanted(pb::FileJob::descriptor()->full_name());
  const std::vector<size_t> live = session.live_hosts();
  for (const size_t host : hosts) {
    if (!std::ranges::binary_search(live, host)) continue;
    if (std::ranges::count(session.welcome(host).capabilities(), wanted) == 0) return host;
  }
  return std::nullopt;
}

std::string option_behind(const std::string& field) {
  static const std::map<std::string, std::string> kOptions = {
      {"files.per_worker", "--files-per-worker"},
      {"files.overwrite", "--overwrite"},
      {"timing.delay_ns", "--start-delay"},
      {"timing.ramp_ns", "--ramp"},
      {"each_worker.step_ns", "--each-worker"},
      {"files.step", "--interleave"},
      {"source.file_by_file", "--file-by-file"},
      {"source.sizes", "a mix in --block"},
      {"source.skew", "--skew"},
      {"source.sequential_percent", "--sequential-percent"},
      {"source.alignment", "--align"},
      {"source.most_bytes", "--io-size"},
      {"source.most_ops", "--ops"},
      {"durability.data_only", "--fdatasync-every"},
      {"pace.poisson", "--arrivals"},
      {"pace.all_workers", "--total-rate"},
      {"asides.think_ns", "--think"}};
  const auto option = kOptions.find(field);
  return option == kOptions.end() ? field : option->second;
}

}  // namespace

void require_new_agents(const Session& session, const std::vector<size_t>& hosts,
                        const std::string& feature) {
  const auto old = first_old_agent(session, hosts);
  if (!old) return;
  throw failure(fmt::format("the agent is version {} and lacks {}, which this controller, version "
                            "{}, has; upgrade the agent or do without it",
                            session.welcome(*old).version(), feature, release_version()))
      .on_host(session.hosts()[*old].name);
}

void require_agents_for(const Session& session, const std::vector<size_t>& hosts, pb::FileJob job) {
  if (!first_old_agent(session, hosts)) return;
  // Such an agent does the same work, and only times it otherwise.
  job.mutable_durability()->clear_flush_lane();
  if (const auto field = beyond_disk_job(job)) {
    require_new_agents(session, hosts, option_behind(*field));
  }
}

void add_file_jobs(Group& group, const Session& session, FileJobs jobs) {
  std::vector<size_t> hosts;
  for (const auto& [host, job] : jobs) hosts.push_back(host);
  const auto old = first_old_agent(session, hosts);
  const std::vector<size_t> live = session.live_hosts();
  uint64_t workers = 0;
  for (auto& [host, job] : jobs) {
    if (job.pace().all_workers() > 0) job.mutable_pace()->set_first_worker(workers);
    if (std::ranges::binary_search(live, host)) workers += worker_count(job);
    if (old && host == *old) require_agents_for(session, {host}, job);
    group.jobs.push_back({host, old ? pack(to_disk_job(job)) : pack(job)});
  }
}

}  // namespace lockstep
