#include "controller/families/disk/disk_bench.h"

#include "controller/analysis/measure.h"
#include "controller/storage/disk_findings.h"
#include "controller/storage/readers.h"
#include "controller/storage/remount.h"

namespace lockstep {

DiskBench::DiskBench(Session& session, DiskSetup setup, TargetSurvey targets)
    : session_(session),
      setup_(std::move(setup)),
      targets_(std::move(targets)),
      files_(session, setup_, targets_.foreign_bytes.has_value()) {}

pb::DiskJob DiskBench::job_for(const DiskTest& test) const {
  pb::DiskJob job = setup_.job;
  const bool warm = test.always_warm || setup_.settings.text("cache") == "warm";
  job.set_access(test.access);
  job.set_pattern(test.pattern);
  // Workers that share a file cannot each start it anew; renew() has removed it.
  job.set_fresh((test.creates && !setup_.settings.flag("shared-file")) ||
                test.access == pb::DiskJob::COPY);
  job.set_evict(!warm && !test.creates);
  job.set_preload(warm && !test.creates && !job.direct() && setup_.uses_files());
  job.set_flush(job.flush() && test.writes());
  job.set_ops_per_s(setup_.settings.rate("rate").as_ops_per_s(job.block()));
  return job;
}

Group DiskBench::phase_for(const DiskTest& test) const {
  Group phase{.test = "disk." + test.name,
              .params = setup_.params(),
              .duration = setup_.settings.duration("duration"),
              .stonewall = !setup_.settings.flag("no-stonewall")};
  if (test.always_warm) phase.params.set("cache", std::string("warm"));
  return phase;
}

void DiskBench::make_ready_for(const DiskTest& test) {
  const bool must_know_content = setup_.job.verify() && test.reads_file();
  if (test.creates) {
    files_.renew();
  } else if (setup_.uses_files() &&
             files_.state() <
                 (must_know_content ? FileSet::State::kWhole : FileSet::State::kPatchy)) {
    lay_out();
  }
}

// As fast as can be, whatever the tests' own settings.
void DiskBench::lay_out() {
  pb::DiskJob job;
  job.set_access(pb::DiskJob::WRITE);
  job.set_size(setup_.job.size());
  job.set_block(std::min(job.size(), kMiB));
  job.set_engine("psync");
  job.set_depth(1);
  job.set_fresh(!setup_.settings.flag("shared-file"));
  job.set_complete(true);
  job.set_compressible_percent(setup_.job.compressible_percent());
  Group phase{.test = "disk.write", .stonewall = false, .purpose = "writing files to test"};
  files_.renew();
  perform(phase, disk_test("write"), job);
}

GroupRecord DiskBench::perform(Group& phase, const DiskTest& test, pb::DiskJob job) {
  const FileAssignment assignment = assign_files(session_, files_.files(), job, targets_);
  for (const auto& [host, places] : assignment) {
    job.clear_files();
    for (const size_t place : places) *job.add_files() = files_.files()[place].file;
    // On a shared target, each host may know it by a path of its own.
    for (pb::DiskFile& file : *job.mutable_files()) file.set_target(setup_.clients.at(host).target);
    phase.jobs.push_back({host, pack(job)});
  }
  if (!test.changes_file()) return session_.run(phase);

  files_.begin_change();
  GroupRecord record = session_.run(phase);
  const bool every_block =
      test.access == pb::DiskJob::WRITE && test.pattern != pb::DiskJob::SAME_BLOCK;
  FileSet::State state = test.creates ? FileSet::State::kIncomplete : FileSet::State::kPatchy;
  if (every_block && job.complete()) state = FileSet::State::kWhole;
  files_.end_change(state, record, assignment);
  return record;
}

std::vector<pb::Measurement> DiskBench::run(const DiskTest& test, bool files_needed_later) {
  pb::DiskJob job = job_for(test);
  if (const Nanos warmup = setup_.settings.duration("warmup"); warmup > 0ns) {
    make_ready_for(test);
    Group lead_in{.test = "disk." + test.name, .duration = warmup, .purpose = "warming up"};
    perform(lead_in, test, job);
  }
  make_ready_for(test);
  // A rewrite that was cut short leaves a usable file, unless its content has to be known.
  const bool content_matters = job.verify() || setup_.settings.has("keep");
  job.set_complete(test.changes_file() && setup_.uses_files() &&
                   (content_matters || (test.creates && files_needed_later)));
  if (setup_.settings.flag("remount")) remount_targets(session_, targets_by_host(setup_.clients));
  Group phase = phase_for(test);
  const GroupRecord record = perform(phase, test, job);
  if (test.access != pb::DiskJob::MIXED) return {assess(phase, record, job, std::nullopt)};

  std::vector<pb::Measurement> apart;
  for (const std::string lane : {"read", "write"}) {
    phase.params.set("case", lane);
    apart.push_back(assess(phase, record, job, lane));
  }
  return apart;
}

pb::Measurement DiskBench::probe(const DiskTest& test, uint64_t size, const std::string& purpose) {
  make_ready_for(test);
  pb::DiskJob job = job_for(test);
  job.set_size(size);
  job.set_evict(!test.creates);
  job.set_complete(test.creates);
  Group phase = phase_for(test);
  phase.duration = 0ns;
  phase.purpose = purpose;
  return assess(phase, perform(phase, test, job), job, std::nullopt);
}

pb::Measurement DiskBench::assess(const Group& phase, const GroupRecord& record,
                                  const pb::DiskJob& job,
                                  const std::optional<std::string>& lane) const {
  pb::Measurement measurement =
      measure(phase, record, {.lane = lane, .overall_headline = has_buffered_writes(job)});
  double workers = 0;
  for (const pb::HostFigure& host : measurement.hosts()) workers += host.workers_size();
  measurement.set_working_set(static_cast<double>(job.size()) * workers);
  if (job.pattern() == pb::DiskJob::RANDOM) {
    (*measurement.mutable_method())["seed"] = std::to_string(job.seed());
  }
  if (job.ops_per_s() > 0) {
    const double lane_share =
        lane ? measurement.ops() / std::max(1.0, measure(phase, record).ops()) : 1;
    measurement.set_offered(job.ops_per_s() * static_cast<double>(job.block()) * workers *
                            lane_share);
  }
  judge_disk(measurement, record, job, targets_, lane);
  judge_mounts(measurement, record, targets_.mounts);
  describe_readers(measurement, session_, files_.files(), job, targets_);
  return measurement;
}

}  // namespace lockstep
