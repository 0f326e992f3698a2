#pragma once

#include "controller/model/family.h"

namespace lockstep {

Family net_family();
// For Part::bare_network, in a test of so many hosts.
Step bare_network_step(size_t hosts, bool from_first);

// As the family's, for a survey: it also names links that trained at a lower rate than their
// peers', and only notes it where packet sizes cannot be probed.
Plan make_net_survey_plan(const Settings& settings, const std::vector<HostSpec>& hosts);

}  // namespace lockstep
