#pragma once

#include <optional>
#include <string>

#include "controller/storage/preflight.h"

namespace lockstep {

// Whether bytes that were counted at the stonewall may still have been only in memory.
bool has_buffered_writes(const pb::FileJob& job);

// Holds the figure against the evidence, and adds the findings that it deserves. `lane` is "read"
// or "write" for one half of a mixed test.
void judge_disk(pb::Measurement& measurement, const GroupRecord& record, const pb::FileJob& job,
                const TargetSurvey& targets, const std::optional<std::string>& lane = {});

}  // namespace lockstep
