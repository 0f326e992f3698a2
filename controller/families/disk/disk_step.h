#pragma once

#include <memory>
#include <optional>

#include "controller/model/plan.h"
#include "controller/storage/disk_setup.h"
#include "controller/storage/preflight.h"

namespace lockstep {

// The steps of one TARGET share one survey, of every host that any of them uses.
struct SharedSurvey {
  std::vector<DiskClient> clients;
  std::optional<TargetSurvey> survey;
};

// The step that runs every test of one point of a sweep.
Step disk_step(const DiskSetup& setup, const std::shared_ptr<SharedSurvey>& shared);

}  // namespace lockstep
