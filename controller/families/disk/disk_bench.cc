#include "controller/families/disk/disk_bench.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "controller/analysis/steady.h"
#include "controller/storage/clients.h"
#include "controller/storage/disk_findings.h"
#include "controller/storage/disk_shape.h"
#include "controller/storage/eviction.h"
#include "controller/storage/file_figures.h"
#include "controller/storage/file_jobs.h"
#include "controller/storage/latency_search.h"
#include "controller/storage/load.h"
#include "controller/storage/readers.h"
#include "controller/storage/remount.h"

namespace lockstep {
namespace {

// For --until-steady without --duration.
constexpr Nanos kLongestWaitForSteady = 2min;

template <typename Holds>
bool on_every_target(const TargetSurvey& targets, const Holds& holds) {
  return std::ranges::all_of(targets.facts, [&](const auto& host) { return holds(host.second); });
}

// Through the cache, most cold reads of less than a page would find it fetched by another.
bool is_cold_only_if_direct(const pb::FileJob& job, const TargetSurvey& targets) {
  const pb::FileJob::Source& source = job.source();
  if (source.access() != pb::FileJob::READ || source.pattern() != pb::FileJob::RANDOM ||
      !source.sizes().empty() || !job.files().evict() ||
      engine_abilities(job.engine().name()).always_cached) {
    return false;
  }
  const uint64_t grain = std::gcd(std::gcd(source.block(), source.alignment()),
                                  std::gcd(job.files().size(), job.files().step()));
  return on_every_target(targets, [&](const pb::TargetFacts& facts) {
    return source.block() < facts.page_bytes() && facts.direct_block() > 0 &&
           grain % facts.direct_block() == 0;
  });
}

bool can_write_behind(const pb::FileJob& job, const TargetSurvey& targets) {
  return job.source().access() == pb::FileJob::WRITE &&
         job.source().pattern() == pb::FileJob::SEQUENTIAL && has_buffered_writes(job) &&
         job.durability().flush() && job.durability().flush_every() == 0 &&
         files_per_worker(job) == 1 && job.files().step() == 0 &&
         !engine_abilities(job.engine().name()).maps &&
         on_every_target(targets, [](const auto& facts) { return facts.pages_go_to_device(); });
}

}  // namespace

DiskBench::DiskBench(Session& session, DiskSetup setup, TargetSurvey targets)
    : session_(session),
      setup_(std::move(setup)),
      targets_(std::move(targets)),
      files_(session, setup_, targets_.foreign_bytes.has_value()) {}

pb::FileJob DiskBench::job_for(const DiskTest& test) const {
  pb::FileJob job = setup_.job;
  const bool warm = test.always_warm || setup_.settings.text("cache") == "warm";
  shape_for(job, test);
  pb::FileJob::Files& files = *job.mutable_files();
  // Workers that share a file cannot each start it anew; renew() has removed it.
  files.set_fresh((test.creates && !setup_.settings.flag("shared-file")) ||
                  test.access == pb::FileJob::COPY);
  files.set_evict(!warm && !test.creates);
  files.set_preload(warm && !test.creates && !job.engine().direct() && setup_.uses_files());
  job.mutable_durability()->set_flush(job.durability().flush() && test.writes());
  *job.mutable_pace() =
      pace_of(setup_.settings, live_workers(session_, setup_.clients), mean_block(job.source()));
  if (is_cold_only_if_direct(job, targets_)) job.mutable_engine()->set_direct(true);
  job.mutable_durability()->set_write_behind(can_write_behind(job, targets_));
  return job;
}

Group DiskBench::phase_for(const DiskTest& test) const {
  Group phase{.test = "disk." + test.name,
              .params = setup_.params(),
              .duration = setup_.settings.duration("duration"),
              .stonewall = !setup_.settings.flag("no-stonewall")};
  if (test.always_warm) phase.params.set("cache", std::string("warm"));
  if (setup_.settings.flag("until-steady")) {
    phase.stop_rule = has_become_steady;
    if (phase.duration == 0ns) phase.duration = kLongestWaitForSteady;
  }
  return phase;
}

void DiskBench::make_ready_for(const DiskTest& test) {
  const bool must_know_content = setup_.job.data().verify() && test.reads_file();
  if (test.creates) {
    files_.renew();
  } else if (setup_.uses_files() &&
             files_.state() <
                 (must_know_content ? FileSet::State::kWhole : FileSet::State::kPatchy)) {
    lay_out();
  }
}

void DiskBench::keep_interleaved(pb::FileJob& job) const {
  if (setup_.job.files().step() == 0) return;
  job.mutable_files()->set_step(setup_.job.files().step());
  job.mutable_source()->set_block(setup_.block());
  job.mutable_durability()->set_write_behind(false);
}

// With the tests' data, but as fast as can be, whatever their other settings.
void DiskBench::lay_out() {
  pb::FileJob job;
  job.mutable_source()->set_access(pb::FileJob::WRITE);
  job.mutable_files()->set_size(setup_.job.files().size());
  job.mutable_files()->set_per_worker(setup_.job.files().per_worker());
  job.mutable_source()->set_file_by_file(files_per_worker(job) > 1);
  job.mutable_source()->set_block(std::min(job.files().size(), kMiB));
  job.mutable_engine()->set_name("psync");
  job.mutable_engine()->set_depth(1);
  job.mutable_files()->set_fresh(!setup_.settings.flag("shared-file"));
  job.mutable_files()->set_complete(true);
  *job.mutable_data() = setup_.job.data();
  job.mutable_data()->set_verify(false);
  // One long flush at the end would look like a stall behind a throttle.
  job.mutable_durability()->set_write_behind(
      files_per_worker(job) == 1 &&
      on_every_target(targets_, [](const auto& facts) { return facts.pages_go_to_device(); }));
  keep_interleaved(job);
  Group phase{.test = "disk.write", .stonewall = false, .purpose = "writing files to test"};
  files_.renew();
  perform(phase, disk_test("write"), job);
}

void DiskBench::warm_the_server() {
  pb::FileJob job;
  job.mutable_files()->set_size(setup_.job.files().size());
  job.mutable_files()->set_per_worker(setup_.job.files().per_worker());
  job.mutable_files()->set_evict(true);
  job.mutable_source()->set_block(std::min(job.files().size(), kMiB));
  job.mutable_engine()->set_name("psync");
  job.mutable_engine()->set_depth(1);
  keep_interleaved(job);
  Group phase{.test = "disk.read", .stonewall = false, .purpose = "warming the server"};
  perform(phase, disk_test("read"), job);
}

void DiskBench::evict_on_the_server(const DiskTest& test) {
  // A search for the cache's edge needs the cache at work.
  if (test.always_warm || setup_.settings.flag("beyond-cache") || !setup_.uses_files()) return;
  std::set<std::string> scratches;
  for (const WorkerFile& worker : files_.files()) scratches.insert(worker.file.scratch());
  ready_observers(session_, setup_.settings, scratches);
}

GroupRecord DiskBench::perform(Group& phase, const DiskTest& test, const pb::FileJob& job) {
  const FileAssignment assignment = assign_files(session_, files_.files(), job, targets_);
  FileJobs jobs;
  for (const auto& [host, places] : assignment) {
    pb::FileJob::Files& own = *(jobs[host] = job).mutable_files();
    own.set_overwrite(targets_.foreign_bytes && changes_files(job));
    for (const size_t place : places) {
      pb::DiskFile& file = *own.add_list() = files_.files()[place].file;
      // On a shared target, each host may know it by a path of its own.
      file.set_target(setup_.clients.at(host).target);
    }
  }
  add_file_jobs(phase, session_, std::move(jobs));
  if (!test.changes_file()) return session_.run(phase);

  files_.begin_change();
  GroupRecord record = session_.run(phase);
  FileSet::State state = test.creates ? FileSet::State::kIncomplete : FileSet::State::kPatchy;
  if (writes_everything(job.source()) && job.files().complete()) state = FileSet::State::kWhole;
  files_.end_change(state, record, assignment);
  return record;
}

std::vector<pb::Measurement> DiskBench::run(const DiskTest& test, bool files_needed_later) {
  if (test.creates && setup_.settings.has("wear-out")) return wear_out(test);
  pb::FileJob job = job_for(test);
  if (const Nanos warmup = setup_.settings.duration("warmup"); warmup > 0ns) {
    make_ready_for(test);
    Group lead_in{.test = "disk." + test.name, .duration = warmup, .purpose = "warming up"};
    perform(lead_in, test, job);
  }
  make_ready_for(test);
  // A rewrite that was cut short leaves a usable file, unless its content has to be known.
  const bool content_matters = job.data().verify() || setup_.settings.has("keep");
  job.mutable_files()->set_complete(test.changes_file() && setup_.uses_files() &&
                                    (content_matters || (test.creates && files_needed_later)));
  if (setup_.settings.has("latency-limit")) return search(test, job);
  return run_timed(test, phase_for(test), job);
}

std::vector<pb::Measurement> DiskBench::run_timed(const DiskTest& test, Group phase,
                                                  const pb::FileJob& job) {
  if (setup_.settings.flag("remount") && phase.purpose.empty()) {
    remount_targets(session_, targets_by_host(setup_.clients));
  }
  const std::string cache = setup_.settings.text("cache");
  if (cache == "cold") evict_on_the_server(test);
  if (cache == "server" && test.reads_file() && setup_.uses_files()) warm_the_server();
  if (!phase.purpose.empty()) phase.stop_rule = nullptr;
  GroupRecord record = perform(phase, test, job);
  std::vector<pb::Measurement> figures =
      file_figures(phase, std::move(record), job, targets_, &session_);
  for (pb::Measurement& figure : figures) {
    if (job.engine().direct() && !setup_.job.engine().direct()) {
      figure.add_notes("reads of less than a page are cold only with direct I/O, so that was used");
    }
    if (job.durability().write_behind()) (*figure.mutable_method())["write_behind"] = "yes";
    describe_readers(figure, session_, files_.files(), job, targets_);
  }
  return figures;
}

std::vector<pb::Measurement> DiskBench::search(const DiskTest& test, pb::FileJob job) {
  std::vector<pb::Measurement> figures;
  bool first = true;
  pb::Measurement found = find_within_limit(session_, setup_.settings, [&](const LoadTrial& trial) {
    if (!std::exchange(first, false)) make_ready_for(test);
    *job.mutable_pace() =
        pace_of(setup_.settings, live_workers(session_, setup_.clients), 0, trial.ops_per_s);
    // Another order each time, or a cache behind this host's would know the first blocks.
    job.mutable_source()->set_seed(job.source().seed() + 1);
    Group phase = phase_for(test);
    phase.duration = trial.duration;
    phase.purpose = trial.purpose;
    phase.is_trial = trial.is_trial;
    figures = run_timed(test, phase, job);
    return figures.at(place_of_total(job));
  });
  figures.at(place_of_total(job)) = std::move(found);
  return figures;
}

pb::Measurement DiskBench::probe(const DiskTest& test, uint64_t size, const std::string& purpose,
                                 Nanos duration) {
  make_ready_for(test);
  pb::FileJob job = job_for(test);
  job.mutable_files()->set_size(size / files_per_worker(job));
  job.mutable_files()->set_evict(!test.creates);
  job.mutable_files()->set_complete(test.creates);
  Group phase = phase_for(test);
  phase.duration = duration;
  phase.purpose = purpose;
  phase.is_trial = true;
  return run_timed(test, phase, job).at(place_of_total(job));
}

}  // namespace lockstep
