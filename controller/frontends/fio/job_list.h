#pragma once

#include <set>
#include <string>
#include <vector>

#include "controller/frontends/fio/command_line.h"
#include "controller/frontends/fio/job.h"

namespace lockstep::fio {

// All that one call of fio runs.
struct JobList {
  std::vector<Job> jobs;
  // What the global sections said, each over those before it.
  JobSettings globals;
  // The job files, and all that they include.
  std::set<std::string> files;
};

// Reads the job files, checks every setting by the table, and gives each job its phase and group.
JobList list_jobs(const Invocation& call);

// A command line that runs the same jobs.
std::string as_command(const JobList& list);

}  // namespace lockstep::fio
