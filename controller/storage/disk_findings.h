#pragma once

#include <optional>
#include <string>

#include "controller/storage/source.h"

namespace lockstep {

// Whether bytes that were counted at the stonewall may still have been only in memory.
bool has_buffered_writes(const pb::FileJob& job);

// Whether the rate at which operations are counted is, from moment to moment, the storage's.
bool keeps_the_storages_pace(const pb::FileJob& job);

struct Inquiry {
  // As in FileWork.
  std::function<SecondLook()> second_look;
  // Set for a phase that was to run until steady.
  std::optional<bool> became_steady;
};

// Holds the figure against the evidence, and adds the findings that it deserves. `lane` is "read"
// or "write" for one half of a mixed test.
void judge_disk(pb::Measurement& measurement, const GroupRecord& record, const pb::FileJob& job,
                const TargetSurvey& targets, const std::optional<std::string>& lane = {},
                const Inquiry& inquiry = {});

}  // namespace lockstep
