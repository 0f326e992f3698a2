#pragma once

#include <functional>

#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"
#include "controller/model/plan.h"
#include "proto/result.pb.h"

namespace lockstep::iozone {

// Told as the run goes, so that its text can be printed as IOzone's is.
struct Milestones {
  std::function<void(const Cell&)> cell_begun;
  std::function<void(const Pass&, const Cell&, const pb::Measurement&)> pass_done;
  std::function<void(const Cell&)> cell_done;
};

// A step for each cell of the grid. The request must outlive the plan.
Plan plan_of(const Request& request, Milestones milestones);

}  // namespace lockstep::iozone
