#pragma once

#include <set>
#include <string>
#include "controller/model/family.h"
#include "controller/model/options.h"
#include "proto/plan.pb.h"

namespace lockstep {

Option title_option();

// The options that belong to a plan as a whole: its hosts, time limits, interval and wording.
const Options& plan_options();

// What a family's command asks for. `settings` may hold other options too.
pb::TestSpec test_spec_of(const Family& family, const Settings& settings);
pb::PlanSpec plan_spec_of(const Family& family, const Settings& settings);

// Whether a flag replaces the plan's option: one of the same name, or one that would contradict it.
bool overridden_by_flags(const std::string& option, const Settings& flags);
// Puts the flags that are plan options into the plan.
void take_plan_flags(const Settings& flags, pb::PlanSpec& spec);
// Those of the options that were given go to every test whose family has them.
void give_to_tests(const Options& options, const Settings& flags, pb::PlanSpec& spec);

// Whether a result, or a plan file, can hold it: a path may be any bytes, but those hold UTF-8.
bool is_all_text(const pb::PlanSpec& spec);

// The files that its tests name with --file, as the first worker of a host without a name has them.
std::set<std::string> named_files_of(const pb::PlanSpec& spec);

}  // namespace lockstep
