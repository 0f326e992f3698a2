#pragma once

#include <map>
#include <string>

#include "controller/frontends/plan_file/plan_file.h"

namespace lockstep {

// A profile is a plan file that comes with the program. Its first line is its question.

// --quick, and the options that replace a key of the plan.
Options profile_options();

// Each profile's name and question, and those as a table.
std::map<std::string, std::string> profile_questions();
std::string list_profiles();

// `flags` are over profile_options() and run_options(). Their arguments are the profile's name and
// any TARGET. Throws bad_input.
PlanFile read_profile(const Settings& flags);

}  // namespace lockstep
