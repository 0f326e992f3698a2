#pragma once

#include <functional>
#include <memory>
#include "controller/storage/file_set.h"

namespace lockstep {

using MakeSet = std::function<std::unique_ptr<FileSet>(Setup)>;

// What the steps on one TARGET share.
struct SetSource {
  MakeSet make;
  std::string target;
  // As in Setup.
  std::string target_label;
  std::vector<HostSpec> hosts;
  std::shared_ptr<Surveys> surveys = std::make_shared<Surveys>();
};

// The step that runs every test of one point of a sweep, through whichever searches apply. Throws
// bad_input for settings that cannot work.
Step storage_step(const std::shared_ptr<SetSource>& source, const Settings& point);

// A step for each of the targets and each point of the sweep. Points that cannot work are left out
// with a note, unless none can.
Plan storage_plan(const MakeSet& make, const Settings& settings,
                  const std::vector<std::string>& targets, const std::vector<HostSpec>& hosts);

// A Family::make_plan for a kind of set.
template <typename Set>
Plan plan_for_sets(const Settings& settings, const std::vector<HostSpec>& hosts) {
  return storage_plan([](Setup setup) { return std::make_unique<Set>(std::move(setup)); }, settings,
                      settings.arguments, hosts);
}

}  // namespace lockstep
