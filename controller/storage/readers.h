#pragma once

#include <map>
#include <vector>

#include "controller/storage/file_set.h"
#include "controller/storage/preflight.h"

namespace lockstep {

// For each host, the places in the file set of the files that its workers take.
using FileAssignment = std::map<size_t, std::vector<size_t>>;

// On a shared target, a cold read takes files that another machine wrote.
FileAssignment assign_files(const Session& session, const std::vector<WorkerFile>& files,
                            const pb::FileJob& job, const TargetSurvey& targets);

// Says in the measurement how many files changed machines, if any did.
void describe_readers(pb::Measurement& measurement, const Session& session,
                      const std::vector<WorkerFile>& files, const pb::FileJob& job,
                      const TargetSurvey& targets);

}  // namespace lockstep
