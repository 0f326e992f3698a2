#pragma once

#include <set>
#include <string>
#include <vector>

#include "controller/run/expand_plan.h"
#include "proto/service.pb.h"

namespace lockstep {

// The options of 'lockstep serve' that a run's process needs too: the fleet, and what is allowed.
const Options& site_options();
// Read anew each time, so that a change to a host file needs no restart.
FleetSpec fleet_of_site(const Settings& site, const pb::PlanSpec& plan = {});

// Its text might name a file or a command on the server.
bool has_unstated_reach(const Option& option);

// Whether a submitted plan may give that option for the whole run.
bool is_open_plan_option(const std::string& name);

// Its own, or else its plan's.
std::string title_of(const pb::Submission& submission);

// What a run keeps to itself while it lasts.
struct Reservation {
  std::set<std::string> hosts;
  // Directories, and the servers of URLs.
  std::set<std::string> places;

  bool clashes_with(const Reservation& other) const;
};

struct Admitted {
  // The hosts that were chosen for it, as expand_plan takes them.
  FleetSpec fleet;
  ExpandedPlan plan;
  Reservation reservation;
};

// Checks a submission wholly. Throws bad_input for one that is wrong, or that reaches beyond the
// fleet. With `held`, it keeps to those hosts.
Admitted admit(const pb::Submission& submission, const Settings& site,
               const std::set<std::string>& held = {}, const Origins& origins = {});

}  // namespace lockstep
