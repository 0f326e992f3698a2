#pragma once

#include <string>

#include "controller/model/options.h"
#include "controller/session/session.h"
#include "controller/storage/target_survey.h"

namespace lockstep {

struct FleetSpec;

bool may_overwrite(const Settings& settings, const std::string& path);
// For the agents that a run starts.
void grant_overwriting(const Settings& settings, FleetSpec& fleet);
// Has each host look at its path, before any load. Throws where one must not be written.
void check_overwrite(Session& session, const HostTargets& paths);

}  // namespace lockstep
