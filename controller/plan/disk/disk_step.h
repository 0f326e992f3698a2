#pragma once

#include <memory>
#include <optional>

#include "controller/plan/disk/disk_setup.h"
#include "controller/plan/disk/preflight.h"
#include "controller/plan/plan.h"

namespace lockstep {

// The steps of one TARGET share one survey, of every host that any of them uses.
struct SharedSurvey {
  std::vector<DiskClient> clients;
  std::optional<TargetSurvey> survey;
};

// The step that runs every test of one point of a sweep.
Step disk_step(const DiskSetup& setup, const std::shared_ptr<SharedSurvey>& shared);

}  // namespace lockstep
