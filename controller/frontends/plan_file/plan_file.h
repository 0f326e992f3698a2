#pragma once

#include <string>
#include <string_view>
#include "controller/model/options.h"
#include "controller/run/origins.h"
#include "proto/plan.pb.h"

namespace lockstep {

// A plan file, translated. What only the hosts or the families can tell is left to expand_plan.
struct PlanFile {
  pb::PlanSpec spec;
  Origins origins;
  // The flags, with the file's outputs beneath them.
  Settings settings;
};

// TOML or JSON. `flags` are over run_options(); their arguments are the plan's name, for messages,
// and then any TARGETs, which replace the plan's. Throws bad_input that names the line.
PlanFile read_plan_text(std::string_view text, const Settings& flags);

// The same for the file of that name, which may also be a result: a path, "last", or a run's id.
PlanFile read_plan_file(const Settings& flags);

}  // namespace lockstep
