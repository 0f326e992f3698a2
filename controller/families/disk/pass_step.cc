#include "controller/families/disk/pass_step.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "common/grants.h"
#include "common/limits.h"
#include "controller/analysis/measure.h"
#include "controller/families/disk/claimed_files.h"
#include "controller/fleet/fleet.h"
#include "controller/storage/disk_findings.h"
#include "controller/storage/file_figures.h"
#include "controller/storage/file_jobs.h"
#include "controller/storage/remount.h"

namespace lockstep {
namespace {

double longest_settling_s(const GroupRecord& record) {
  Nanos settle{0};
  for (const HostRecord& host : record.hosts) {
    if (!host.record.has_detail()) continue;
    settle = std::max(settle, Nanos(unpack<pb::DiskDetail>(host.record.detail()).settle_ns()));
  }
  return to_seconds(settle);
}

// What the steps of one test share.
class GridRun {
 public:
  explicit GridRun(PassSetup setup) : setup_(std::move(setup)) {}

  const PassSetup& setup() const { return setup_; }

  void preflight(Session& session) {
    ClaimedSet files(session, setup_, setup_.spots.size());
    uint64_t largest_bytes = 0;
    for (const GridCell& cell : setup_.cells) {
      largest_bytes =
          std::max(largest_bytes, cell.file_kib / cell.record_kib * cell.record_kib * kKiB);
    }
    files.check(largest_bytes);
    targets_ = files.survey();
    if (setup_.changes_files()) files.require_room(targets_, largest_bytes);
    if (setup_.settings.has("remount")) check_remount(session, mounts());
    ClaimedSet(session, setup_, setup_.cells[0].workers).claim();
  }

  void run(Session& session, const GridCell& cell, bool last) {
    ClaimedSet files(session, setup_, cell.workers);
    files.claim();
    for (const DiskPass* pass : setup_.passes) run_pass(session, files, *pass, cell);
    if (setup_.settings.flag("leave-files")) return;
    if (!setup_.needs_kept_file()) {
      files.remove();
    } else if (last) {
      // Files from an earlier run serve every cell.
      ClaimedSet(session, setup_, setup_.spots.size()).remove();
    }
  }

 private:
  HostTargets mounts() const {
    HostTargets points;
    for (const FileSpot& spot : setup_.spots) points[spot.host] = setup_.settings.text("remount");
    return points;
  }

  void run_pass(Session& session, ClaimedSet& files, const DiskPass& pass, const GridCell& cell) {
    if (std::exchange(begun_, true)) session.pause(setup_.settings.duration("pause"));
    if (setup_.settings.has("remount")) remount_targets(session, mounts());
    const bool mixed = pass.access == pb::FileJob::MIXED;
    const pb::FileJob job = setup_.job(pass, cell);
    FileJobs jobs;
    for (size_t worker = 0; worker < cell.workers; ++worker) {
      pb::FileJob& hosts_job = jobs.try_emplace(setup_.spots[worker].host, job).first->second;
      *hosts_job.mutable_files()->add_list() =
          files.enter(worker, job, mixed && setup_.reads_in_mix(worker, cell.workers));
    }
    Group phase{.test = pass.test(), .params = cell.params(), .stonewall = setup_.stonewalls(pass)};
    add_file_jobs(phase, session, std::move(jobs));
    GroupRecord record = session.run(phase);

    const double settling_s = longest_settling_s(record);
    pb::Measurement figure;
    if (mixed) {
      // The counters cannot be split between its readers and its writers.
      figure = measure(phase, record, {.overall_headline = has_buffered_writes(job)});
      figure.set_source("unproven");
    } else {
      figure = std::move(file_figures(phase, std::move(record), job, targets_, &session).at(0));
    }
    const double timed_s = figure.bytes() / figure.rates().overall();
    (*figure.mutable_evidence())[kUntilSettled] = timed_s + settling_s;
    session.publish(std::move(figure));
  }

  PassSetup setup_;
  TargetSurvey targets_;
  bool begun_ = false;
};

// A step for each cell.
Plan make_pass_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const auto run = std::make_shared<GridRun>(PassSetup(settings, hosts.size()));
  const std::vector<GridCell>& cells = run->setup().cells;
  Plan plan;
  for (const GridCell& cell : cells) {
    Step& step = plan.emplace_back();
    step.params = cell.params();
    step.space_bytes =
        static_cast<double>(cell.file_kib * kKiB) * static_cast<double>(cell.workers);
    for (const DiskPass* pass : run->setup().passes) step.tests.push_back({pass->test()});
    step.run = [run, cell, last = &cell == &cells.back()](Session& session) {
      run->run(session, cell, last);
    };
  }
  plan.front().preflight = [run](Session& session) { run->preflight(session); };
  return plan;
}

// Agents are allowed each file's directory, in place of the file.
void allow_directories_of_files(const Settings& settings, FleetSpec& fleet) {
  namespace fs = std::filesystem;
  for (const std::string& file : settings.arguments) {
    if (const auto own = std::ranges::find(fleet.allowed, file); own != fleet.allowed.end()) {
      *own = fs::path(file).parent_path();
    }
    // A link may lead elsewhere, to a file that is only read.
    std::error_code absent;
    const fs::path real = fs::canonical(file, absent);
    if (!absent && fleet.launch == FleetSpec::Launch::kLocal) {
      fleet.allowed.push_back(real.parent_path());
    }
  }
  if (settings.has("remount")) fleet.allowed.push_back(kRemountGrant + settings.text("remount"));
}

std::string absolute_file(const std::string& target) {
  const std::filesystem::path name = std::filesystem::path(target).filename();
  if (name.empty() || name == "." || name == "..") {
    throw bad_input("'" + target + "' is a directory; name a file in it");
  }
  return std::filesystem::absolute(target);
}

}  // namespace

Family iozone_family() {
  return {.name = "iozone",
          .summary = "Disk tests as IOzone arranges them",
          .options = pass_options(),
          .least_targets = 1,
          .most_targets = kMaxThreads,
          .directory_options = {"remount"},
          .make_plan = make_pass_plan,
          .shape_fleet = allow_directories_of_files,
          .resolve_target = absolute_file,
          .has_command = false};
}

}  // namespace lockstep
