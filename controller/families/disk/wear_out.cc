#include "controller/storage/wear_out.h"

#include <fmt/format.h>

#include "controller/families/disk/disk_bench.h"
#include "controller/storage/file_figures.h"
#include "controller/storage/file_jobs.h"

namespace lockstep {
namespace {

// Has each worker go on from its count in the record to that many blocks.
void continue_to(pb::FileJob& job, const pb::Record& record, uint64_t blocks) {
  const uint64_t block = job.source().block();
  pb::FileJob::Files& files = *job.mutable_files();
  std::vector<uint64_t> done(files.list_size());
  for (const pb::Lane& lane : record.lanes()) {
    for (const pb::Track& track : lane.tracks()) {
      if (!lane.name().empty() || track.log_ops().empty()) continue;
      done.at(track.worker()) = *track.log_ops().rbegin();
    }
  }
  files.set_fresh(false);
  files.set_size(blocks * block);
  job.mutable_source()->clear_most_ops();
  for (int worker = 0; worker < files.list_size(); ++worker) {
    pb::DiskFile& file = *files.mutable_list(worker);
    file.set_offset(file.offset() + (done[worker] * std::max(files.step(), block)));
    files.add_sizes((blocks - done[worker]) * block);
  }
}

}  // namespace

// The last block is always the second phase's, so that every worker has a part in it.
std::vector<pb::Measurement> DiskBench::wear_out(const DiskTest& test) {
  setup_.resize(most_bytes_);
  const uint64_t most_blocks = most_bytes_ / setup_.block();
  if (most_blocks < 2) throw bad_input("--wear-out needs room for two blocks; raise --size");
  make_ready_for(test);
  pb::FileJob job = job_for(test);
  // A later read checks the data; reading back here would first write up to the limit.
  job.mutable_data()->set_verify(false);
  job.mutable_source()->set_most_ops(most_blocks - 1);
  Group phase = phase_for(test);
  phase.stonewall = false;
  Group rest = phase;
  phase.duration = setup_.settings.duration("wear-out");

  GroupRecord record = perform(phase, test, job);
  const uint64_t blocks = most_operations(record) + 1;
  if (blocks == most_blocks) {
    session_.note(
        fmt::format("disk.write reached its limit of {} a worker before the wear-out time.",
                    format_bytes(static_cast<double>(most_bytes_))));
  }
  setup_.resize(blocks * setup_.block());
  std::map<size_t, pb::FileJob> jobs;
  for (const Assignment& assignment : phase.jobs) {
    jobs[assignment.host] = unpack<pb::FileJob>(assignment.request);
  }
  std::map<size_t, std::vector<size_t>> places;
  for (size_t place = 0; place < files_.files().size(); ++place) {
    places[files_.files()[place].host].push_back(place);
  }
  for (const HostRecord& host : record.hosts) {
    if (!jobs.contains(host.host)) continue;
    continue_to(jobs.at(host.host), host.record, blocks);
    rest.jobs.push_back({host.host, pack(jobs.at(host.host))});
  }
  const GroupRecord caught_up = session_.run(rest);
  files_.end_change(FileSet::State::kWhole, caught_up, places);
  job.mutable_files()->set_size(setup_.size());
  return file_figures(rest, join_phases(std::move(record), caught_up), job, targets_, &session_);
}

}  // namespace lockstep
