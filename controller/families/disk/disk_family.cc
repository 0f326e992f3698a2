#include "controller/families/disk/disk_family.h"

#include <fmt/format.h>

#include "controller/families/disk/cache_edge.h"
#include "controller/families/disk/disk_options.h"
#include "controller/families/disk/disk_step.h"
#include "controller/families/disk/named_options.h"
#include "controller/families/disk/named_step.h"
#include "controller/storage/file_set.h"
#include "controller/storage/overwrite.h"
#include "controller/storage/saturate.h"

namespace lockstep {
namespace {

Step saturating_disk_step(const DiskSetup& start, const std::string& target,
                          const std::vector<HostSpec>& hosts,
                          const std::shared_ptr<SharedSurvey>& survey) {
  if (start.settings.has("keep") || start.has_test("cachesize")) {
    throw bad_input("--saturate cannot work with --keep or cachesize; drop one");
  }
  const StepAt step_at = [=, label = start.target_label](const Settings& load) {
    DiskSetup setup = read_disk_setup(load, target, hosts, false);
    setup.target_label = label;
    if (const auto reason = why_impossible(setup)) throw bad_input(*reason);
    return disk_step(setup, survey);
  };
  return saturating_step(start.settings, hosts.size(),
                         start.engine().queues && !start.has_test("copy"), step_at);
}

void require_overwritten_targets(const Settings& settings, const std::vector<HostSpec>& hosts) {
  if (!settings.has("overwrite")) return;
  std::vector<std::string> targets = settings.arguments;
  std::ranges::transform(hosts, std::back_inserter(targets), &HostSpec::directory);
  const auto is_named = [&](const std::string& target) { return may_overwrite(settings, target); };
  if (std::ranges::any_of(targets, is_named)) return;
  throw bad_input(fmt::format("--overwrite {} names no TARGET; write the same path for both",
                              settings.text("overwrite")));
}

Plan make_disk_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  if (settings.given("size") && settings.has("total-size")) {
    throw bad_input("--size and --total-size both set the size; give one");
  }
  check_named_options(settings);
  if (settings.has("file")) return make_named_plan(settings, hosts);
  require_overwritten_targets(settings, hosts);
  if (settings.has("keep")) kept_directory(settings.text("keep"));
  const bool own_threads = !settings.given("threads");
  Plan plan;
  std::vector<std::string> impossible;
  for (const std::string& target : settings.arguments) {
    const auto survey = std::make_shared<SharedSurvey>();
    for (const Settings& point : settings.sweep()) {
      DiskSetup setup = read_disk_setup(point, target, hosts, own_threads);
      if (settings.arguments.size() > 1) setup.target_label = target;
      if (const auto reason = why_not_beyond_cache(setup)) throw bad_input(*reason);
      if (const auto reason = why_impossible(setup)) {
        impossible.push_back(*reason);
      } else if (settings.flag("saturate")) {
        plan.push_back(saturating_disk_step(setup, target, hosts, survey));
      } else {
        plan.push_back(disk_step(setup, survey));
      }
    }
  }
  if (plan.empty()) throw bad_input(impossible[0]);
  if (!impossible.empty()) {
    const std::string note = fmt::format("Left out {} of the sweep. The first: {}.",
                                         counted(impossible.size(), "point"), impossible[0]);
    plan[0].run = [note, run = plan[0].run](Session& session) {
      session.note(note);
      run(session);
    };
  }
  return plan;
}

}  // namespace

Family disk_family() {
  return {
      .name = "disk",
      .summary = "File throughput and latency, in a directory or on an nfs:// export",
      .examples = {"lockstep disk /mnt/data --local 4",
                   "lockstep disk /mnt/nfs --hostfile clients --key keys/controller.pem",
                   "lockstep disk /mnt/data --tests randread --block 4k --direct --engine uring "
                   "--depth 1..64"},
      .options = disk_options(),
      .least_targets = 1,
      .most_targets = 64,
      .directory_options = {"overwrite"},
      .make_plan = make_disk_plan,
      .shape_fleet = grant_overwriting};
}

}  // namespace lockstep
