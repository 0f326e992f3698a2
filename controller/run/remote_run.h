#pragma once

#include <string>

#include "controller/run/run_plan.h"
#include "proto/service.pb.h"

namespace lockstep {

// The plan as a service takes it: with whole paths, and without the options that reach the service.
pb::Submission submission_for(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend);

// run_plan, with --server: submits the plan and, unless --detach is given, follows it.
ExitStatus run_on_server(pb::PlanSpec spec, const Settings& flags, const Frontend& frontend);
// Shows a service's run until it ends, and then its result, as if it had run here.
ExitStatus attach_to_run(const std::string& name, const Settings& flags);

}  // namespace lockstep
