#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/session/session.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// By host.
using FileJobs = std::map<size_t, pb::FileJob>;

// Gives the group its jobs, in the form that its agents know. If any knows only DiskJob, all get
// that, so that they measure alike; a job that it cannot say is refused by name.
void add_file_jobs(Group& group, const Session& session, FileJobs jobs);
// The same refusal, for a preflight.
void require_agents_for(const Session& session, const std::vector<size_t>& hosts, pb::FileJob job);
// For anything else that came with FileJob. `feature` is as the user would name it.
void require_new_agents(const Session& session, const std::vector<size_t>& hosts,
                        const std::string& feature);

}  // namespace lockstep
