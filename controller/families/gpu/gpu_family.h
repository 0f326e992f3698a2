#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family gpu_family();

// Its plan for a survey, which passes over hosts that have no GPU.
Plan make_gpu_survey_plan(const Settings& settings, const std::vector<HostSpec>& hosts);
// Whether any host's inventory lists one.
bool any_host_lists_gpus(const Session& session);

Option device_type_option();

}  // namespace lockstep
