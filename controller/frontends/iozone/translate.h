#pragma once

#include "controller/frontends/iozone/request.h"
#include "proto/plan.pb.h"

namespace lockstep::iozone {

// One test of the iozone family.
pb::PlanSpec plan_of(const Request& request);

}  // namespace lockstep::iozone
