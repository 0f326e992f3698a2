#pragma once

#include <map>

#include "controller/session/session.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// By host.
using FileJobs = std::map<size_t, pb::FileJob>;

// Gives the group its jobs. Workers that share a rate are numbered across the live hosts.
void add_file_jobs(Group& group, const Session& session, FileJobs jobs);

}  // namespace lockstep
