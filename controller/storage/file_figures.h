#pragma once

#include <vector>

#include "controller/model/group.h"
#include "controller/storage/preflight.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// The judged figures of a group that ran this job. A mixed one gives the cases "read", "write" and
// "total", and any other a single figure. Flushes with a lane follow, as the case "flush".
// With a session, a read that a server supplied gets a second look, off the clock. A group that
// stops by has_become_steady() has its steady stretch as the headline.
std::vector<pb::Measurement> file_figures(Group group, GroupRecord record, const pb::FileJob& job,
                                          const TargetSurvey& targets, Session* session = nullptr);

// The place among those of the figure for all reads and writes.
size_t place_of_total(const pb::FileJob& job);

}  // namespace lockstep
