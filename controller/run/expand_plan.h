#pragma once

#include <string>
#include <vector>
#include "controller/fleet/fleet.h"
#include "controller/model/agenda.h"
#include "controller/model/family.h"
#include "controller/run/check.h"
#include "controller/run/origins.h"
#include "controller/session/driver.h"
#include "proto/plan.pb.h"

namespace lockstep {

// A plan that has been wholly checked, and is ready to run.
struct ExpandedPlan {
  // With every path absolute, so that it means the same from any directory.
  pb::PlanSpec spec;
  FleetSpec fleet;
  Timing timing;
  Agenda agenda;
  std::vector<Check> checks;
  // About its options; see doubts_about.
  std::vector<std::string> doubts;
  // Where the plan has one test.
  const Family* only_family = nullptr;
};

// It reads the host file and the key, and touches no agent. Throws bad_input.
// A `given_fleet` stands for the plan's own hosts.
ExpandedPlan expand_plan(pb::PlanSpec spec, const Origins& origins = {},
                         const FleetSpec* given_fleet = nullptr);
// Only the part of that which needs no hosts: checks each test's options, and makes its paths
// whole.
void resolve_paths(pb::PlanSpec& spec, const Origins& origins);

// Throws bad_input for a name that is no family's.
const Family& family_named(const std::string& name);

}  // namespace lockstep
