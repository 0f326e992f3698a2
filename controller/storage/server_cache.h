#pragma once

#include <optional>
#include <utility>

#include "controller/storage/source.h"

namespace lockstep {

// For judge_source(). Each adds `server-cached` where it is deserved, and returns whether the work
// is shown to have reached the server's disks.
bool judge_server_reads(pb::Measurement& measurement, const GroupRecord& record,
                        const FileWork& work, const TargetSurvey& targets);
bool judge_server_writes(pb::Measurement& measurement, const FileWork& work);

// What a family gives for a second look at a figure.
struct LookPlan {
  // The figure's own reads, unpaced and bypassing the client's cache, on a small part of the data.
  // It is run once to warm the server, and then for a moment.
  Group reread;
  // If set, called before each of those two runs, and the second is then one pass too.
  std::function<void()> evict;
  // A host, and a file for it to touch.
  std::optional<std::pair<size_t, pb::ProbePath>> sample;
};

// For a family whose own files may be too small to touch.
pb::ProbePath probe_with_a_new_file(const std::string& target, const std::string& scratch);

// The body of FileWork::second_look. It takes a few hundredths of the figure's own time.
SecondLook look_again(Session& session, const pb::Measurement& figure, LookPlan plan);

}  // namespace lockstep
