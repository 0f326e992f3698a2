#include "controller/families/disk/named_step.h"

#include <algorithm>
#include <memory>

#include "common/limits.h"
#include "controller/families/disk/named_options.h"
#include "controller/families/disk/named_set.h"
#include "controller/session/repeated.h"
#include "controller/storage/conduct.h"
#include "controller/storage/file_figures.h"
#include "controller/storage/file_names.h"
#include "controller/storage/load.h"

namespace lockstep {
namespace {

Params named_params(const DiskSetup& setup) {
  Params params = setup.params();
  if (setup.settings.given("size")) {
    params.set("size", setup.settings.number("size"));
  } else {
    params.set("size", std::string("file"));
  }
  if (setup.settings.has("invalidate")) params.set("cache", std::string("as-found"));
  add_given_params(params, setup.settings, named_options());
  return params;
}

// The job that reads what this one was seen to write, from the storage, and checks it.
FileJobs reading_back(FileJobs jobs, const GroupRecord& record) {
  FileJobs readers;
  for (const HostRecord& host : record.hosts) {
    if (!jobs.contains(host.host)) continue;
    pb::FileJob& job = readers[host.host] = std::move(jobs.at(host.host));
    pb::Walk& walk = *job.mutable_source()->mutable_walk();
    const std::string written = job.source().access() == pb::FileJob::MIXED ? "write" : "";
    // A walk that is timed may have gone over its files thousands of times.
    const uint64_t most = walk.passes() > 0
                              ? UINT64_MAX
                              : files_per_worker(job) * job.files().size() / least_file_bytes(job);
    for (const pb::Lane& lane : host.record.lanes()) {
      if (lane.name() != written) continue;
      for (const pb::Track& track : lane.tracks()) {
        walk.add_read_back_ops(track.log_ops().empty() ? 0
                                                       : std::min(most, *track.log_ops().rbegin()));
      }
    }
    job.mutable_source()->set_access(pb::FileJob::READ);
    job.mutable_data()->set_verify(true);
    job.mutable_files()->set_evict(true);
    job.mutable_files()->set_preload(false);
    job.mutable_files()->set_overwrite(false);
    job.clear_durability();
    job.clear_timing();
    job.clear_pace();
    job.clear_asides();
  }
  return readers;
}

class NamedTest {
 public:
  NamedTest(Session& session, const DiskSetup& setup, const TargetSurvey& targets,
            const DiskTest& test)
      : session_(session),
        setup_(setup),
        targets_(targets),
        test_(test),
        job_(named_job(setup, test)),
        files_(session, setup, job_) {}

  void run(const Emit& emit) {
    files_.make_ready();
    if (setup_.settings.text("lay-out") == "only") return;
    *job_.mutable_pace() = pace_of(setup_.settings, setup_.workers(), mean_block(job_.source()));
    const FileJobs jobs = files_.jobs(job_);
    Group phase{.test = "disk." + test_.name,
                .params = named_params(setup_),
                .duration = setup_.settings.duration("duration"),
                .stonewall = !setup_.settings.flag("no-stonewall")};
    const GroupRecord record = perform(phase, jobs, emit);
    if (!setup_.settings.flag("verify") || !test_.writes()) return;
    phase.params.set("case", std::string("read-back"));
    phase.duration = 0ns;
    phase.stonewall = false;
    perform(phase, reading_back(jobs, record), emit);
  }

  void leave() { files_.leave(); }

 private:
  GroupRecord perform(Group phase, const FileJobs& jobs, const Emit& emit) {
    if (jobs.empty()) return {};
    add_file_jobs(phase, session_, jobs);
    const auto settling =
        phase.params.text("case").empty() ? read_settling(setup_.settings) : std::nullopt;
    std::optional<Settling::Verdict> verdict;
    if (settling) {
      phase.stop_rule = [&](const pb::Series& series) {
        verdict = settling->judge(series);
        return verdict && verdict->holds;
      };
    }
    GroupRecord record = session_.run(phase);
    // The figure stays that of the whole run.
    phase.stop_rule = nullptr;
    pb::FileJob judged = jobs.begin()->second;
    if (judged.files().invalidate() != pb::FileJob::Files::NEVER)
      judged.mutable_files()->set_evict(true);
    for (pb::Measurement& figure : file_figures(phase, record, judged, targets_)) {
      figure.set_working_set(files_.working_set(targets_));
      if (settling) add_settling(figure, verdict);
      emit(std::move(figure));
    }
    return record;
  }

  Session& session_;
  const DiskSetup& setup_;
  const TargetSurvey& targets_;
  const DiskTest& test_;
  pb::FileJob job_;
  NamedSet files_;
};

TargetSurvey check_named_step(Session& session, const DiskSetup& setup) {
  std::optional<TargetSurvey> targets;
  for (const std::string& name : setup.settings.values("tests")) {
    const pb::FileJob job = named_job(setup, disk_test(name));
    const NamedSet files(session, setup, job);
    if (!targets) targets = survey_targets(session, files.clients(), setup.settings);
    files.require_room(*targets);
  }
  return targets.value();
}

void run_named_step(Session& session, const DiskSetup& setup, const TargetSurvey& targets) {
  if (session.live_hosts(setup.clients.size()).empty()) return;
  const std::vector<std::string> names = setup.settings.values("tests");
  publish_repeated(session, setup.settings, [&](const Emit& emit) {
    // Later tests need the files of earlier ones.
    std::vector<std::unique_ptr<NamedTest>> tests;
    for (const std::string& name : names) {
      tests.emplace_back(std::make_unique<NamedTest>(session, setup, targets, disk_test(name)))
          ->run(emit);
    }
    for (const auto& test : tests) test->leave();
  });
}

DiskSetup read_named_setup(const Settings& point, const std::vector<HostSpec>& hosts,
                           bool own_threads) {
  DiskSetup setup = read_disk_setup(point, point.arguments[0], hosts, own_threads);
  if (const size_t names = file_patterns(point.text("file")).size();
      !point.has("files-per-worker")) {
    setup.job.mutable_files()->set_per_worker(names);
  }
  // The files' sizes are not known yet, and any shape can be verified.
  setup.resize(kMaxFileBytes);
  DiskSetup unverified = setup;
  if (setup.uses_files()) unverified.job.mutable_data()->set_verify(false);
  if (const auto reason = why_impossible(unverified)) throw bad_input(*reason);
  return setup;
}

}  // namespace

Plan make_named_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  check_file_patterns(settings);
  Plan plan;
  for (const Settings& point : settings.sweep()) {
    const auto setup = std::make_shared<const DiskSetup>(
        read_named_setup(point, hosts, !settings.given("threads")));
    const auto targets = std::make_shared<TargetSurvey>();
    Step& step = plan.emplace_back(
        Step{.params = named_params(*setup),
             .preflight = [=](Session& session) { *targets = check_named_step(session, *setup); },
             .run = [=](Session& session) { run_named_step(session, *setup, *targets); }});
    const uint64_t each = point.given("size")
                              ? point.number("size")
                              : read_file_sizes(point).most * files_per_worker(setup->job);
    step.space_bytes = static_cast<double>(each) * static_cast<double>(setup->workers());
    if (!point.flag("unlink"))
      step.lasting_files = join(point.arguments, ":") + "/" + point.text("file");
    for (const std::string& name : point.values("tests")) {
      named_job(*setup, disk_test(name));
      step.tests.push_back({"disk." + name});
    }
  }
  return plan;
}

}  // namespace lockstep
