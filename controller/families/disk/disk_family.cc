#include "controller/families/disk/disk_family.h"

#include <fmt/format.h>
#include "controller/families/disk/disk_set.h"
#include "controller/families/disk/named_job.h"
#include "controller/families/disk/named_set.h"
#include "controller/storage/overwrite.h"
#include "controller/storage/storage_plan.h"

namespace lockstep {
namespace {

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
  if (settings.has("file")) {
    // Its workers take the TARGETs in turn.
    return storage_plan([](Setup setup) { return std::make_unique<NamedSet>(std::move(setup)); },
                        settings, {settings.arguments[0]}, hosts);
  }
  for (const Option& option : settings.options()) {
    if (option.group == kNamedFilesGroup && settings.given(option.name))
      throw bad_input(fmt::format("--{} works on named files; add --file NAME", option.name));
  }
  require_overwritten_targets(settings, hosts);
  return plan_for_sets<DiskSet>(settings, hosts);
}

}  // namespace

Family disk_family() {
  return {
      .name = "disk",
      .summary = "File throughput and latency, in a directory or on an export",
      .examples = {"lockstep disk /mnt/data --local 4",
                   "lockstep disk /mnt/nfs --hostfile clients --key keys/controller.pem",
                   "lockstep disk /mnt/data --tests randread --block 4k --direct --engine uring "
                   "--depth 1..64"},
      .options = disk_options(),
      .usual_options =
          "tests size block threads duration direct engine depth beyond-cache saturate "
          "latency-limit why",
      .least_targets = 1,
      .most_targets = 64,
      .directory_options = {"overwrite"},
      .make_plan = make_disk_plan,
      .shape_fleet = grant_overwriting};
}

}  // namespace lockstep
