#pragma once

#include "controller/model/group.h"
#include "proto/file_job.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// Gives each of the figure's workers its own latency and log in that lane, if the job asked.
void add_worker_accounts(pb::Measurement& figure, const GroupRecord& record, const pb::FileJob& job,
                         const std::string& lane);

}  // namespace lockstep
