#pragma once

#include <string>
#include <vector>

#include "controller/frontends/fio/job_list.h"
#include "proto/plan.pb.h"

namespace lockstep::fio {

// Whether the jobs run on agents that were named or launched, so that fio would speak of clients.
bool has_clients(const Invocation& call);

// A disk test for each job, in the jobs' order. The run's own options are left to the caller.
pb::PlanSpec translate(const JobList& list, const Invocation& call);

// What a job asks for and does not get, in fio as here.
std::vector<std::string> job_notes(const JobList& list);

}  // namespace lockstep::fio
