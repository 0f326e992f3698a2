#pragma once

#include "controller/coordinator/coordinator.h"
#include "controller/fleet/fleet.h"
#include "controller/model/options.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Where a run takes place, and how long it waits for a host.
Options fleet_options();
// An inventory's variables become labels where --host-labels or the plan's tests name them.
FleetSpec read_fleet_spec(const Settings& settings, size_t default_local_agents,
                          const pb::PlanSpec& plan = {});
// For agents that are already running. None with --insecure.
std::optional<Credentials> read_controller_key(const Settings& settings);
// How long launched agents outlast a silence, and whether a launch may lose hosts.
void take_patience(const Settings& settings, FleetSpec& fleet);
Patience read_patience(const Settings& settings);

// A TARGET as agents get it: a URL as it is, a path made absolute.
// A bucket's URL gets those endpoints, or else the usual ones.
std::string absolute_target(const std::string& target, const std::string& endpoints = "");
Option endpoint_option();

}  // namespace lockstep
