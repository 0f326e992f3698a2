#pragma once

#include <optional>
#include <string>

#include "controller/frontends/fio/job_stats.h"

// What max_latency, rate_min and rate_iops_min demand of each clone.
namespace lockstep::fio {

// Throws bad_input for one that cannot be read.
void check_demands(const JobSettings& settings);

struct UnmetDemand {
  // The errno that fio gives such a job.
  int error = 0;
  std::string message;
};
std::optional<UnmetDemand> unmet_demand(const JobStats& clone);

}  // namespace lockstep::fio
